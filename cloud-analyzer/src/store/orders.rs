//! Policies and restrictions, and what each guard holds of them.

use anyhow::Result;
use callwarden_proto::v1::{Containment, Holding, Restriction};
use sqlx::{query, query_as, query_scalar};

use super::{Store, signed};

impl Store {
    /// Returns the new version.
    pub async fn add_policy(&self, source: &str, now: u64) -> Result<u64> {
        let insert = "INSERT INTO policies VALUES ((SELECT coalesce(max(version), 0) + 1 FROM policies), $1, $2) RETURNING version";
        let versions: Vec<i64> = query_scalar(insert).bind(signed(now)).bind(source).fetch_all(&self.writer).await?;
        Ok(versions.first().copied().unwrap_or_default().unsigned_abs())
    }

    pub async fn latest_policy(&self) -> Result<Option<(u64, String)>> {
        let latest = query_as::<_, (i64, String)>("SELECT version, source FROM policies ORDER BY version DESC LIMIT 1");
        Ok(latest.fetch_optional(&self.readers).await?.map(|(version, source)| (version.unsigned_abs(), source)))
    }

    /// The guard's restrictions after `version` that have not expired, with their versions.
    pub async fn restrictions_after(&self, guard: &str, version: u64, now: u64) -> Result<Vec<(u64, Containment)>> {
        let select = "SELECT version, session, id, reason, expires_ms FROM restrictions
                      WHERE guard = $1 AND version > $2 AND expires_ms > $3 ORDER BY version";
        let rows =
            query_as(select).bind(guard).bind(signed(version)).bind(signed(now)).fetch_all(&self.readers).await?;
        let containment = |(version, session, id, reason, expires): (i64, String, String, String, i64)| {
            let restriction = Some(Restriction { id, reason, expires_ms: expires.unsigned_abs() });
            (version.unsigned_abs(), Containment { session, restriction })
        };
        Ok(rows.into_iter().map(containment).collect())
    }

    pub async fn note_holding(&self, holding: &Holding, now: u64) -> Result<()> {
        let upsert = "INSERT INTO guards VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id)
                      DO UPDATE SET policy_version = $2, restriction_version = $3, refusal = $4, seen_ms = $5";
        let upsert = query(upsert)
            .bind(&holding.guard)
            .bind(signed(holding.policy_version))
            .bind(signed(holding.restriction_version));
        Ok(upsert.bind(&holding.refusal).bind(signed(now)).execute(&self.writer).await.map(drop)?)
    }

    pub async fn holdings(&self) -> Result<Vec<Holding>> {
        let rows = query_as("SELECT id, policy_version, restriction_version, refusal FROM guards ORDER BY id")
            .fetch_all(&self.readers)
            .await?;
        let holding = |(guard, policy, restriction, refusal): (String, i64, i64, String)| Holding {
            guard,
            policy_version: policy.unsigned_abs(),
            restriction_version: restriction.unsigned_abs(),
            refusal,
        };
        Ok(rows.into_iter().map(holding).collect())
    }
}
