//! Policy versions and restrictions, and what each guard holds of them.

use anyhow::Result;
use callwarden_proto::v1::{Containment, Holding, Restriction};
use sqlx::{AnyConnection, query, query_as, query_scalar};

use super::{Store, signed};

#[derive(Clone, Copy, Default, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    /// It is, or once was, meant for every guard.
    #[default]
    Stable,
    Canary,
    RolledBack,
}

/// One version of the policy. The default is the built-in policy, as version 0.
#[derive(Clone, Default)]
pub struct Release {
    pub version: u64,
    pub stage: Stage,
    pub published_ms: u64,
    pub author: String,
    pub reason: String,
    /// The guards that get it first.
    pub canary: Vec<String>,
    pub source: String,
}

type Row = (i64, String, i64, String, String, String, String);

fn release((version, stage, published, author, reason, canary, source): Row) -> Result<Release> {
    let (version, published_ms) = (version.unsigned_abs(), published.unsigned_abs());
    Ok(Release {
        version,
        stage: stage.parse()?,
        published_ms,
        author,
        reason,
        canary: serde_json::from_str(&canary)?,
        source,
    })
}

pub(super) async fn add_restriction(
    connection: &mut AnyConnection,
    guard: &str,
    session: &str,
    restriction: &Restriction,
) -> Result<()> {
    let insert =
        "INSERT INTO restrictions VALUES ((SELECT coalesce(max(version), 0) + 1 FROM restrictions), $1, $2, $3, $4, $5)
                  ON CONFLICT (guard, session, id) DO NOTHING";
    let insert = query(insert).bind(guard).bind(session).bind(&restriction.id).bind(&restriction.reason);
    Ok(insert.bind(signed(restriction.expires_ms)).execute(connection).await.map(drop)?)
}

impl Store {
    /// Gives the release the next version. It ends any canary, since its version is higher.
    pub async fn add_release(&self, release: &Release) -> Result<u64> {
        let mut transaction = self.writer.begin().await?;
        query("UPDATE policies SET state = 'rolled_back' WHERE state = 'canary'").execute(&mut *transaction).await?;
        let version: i64 =
            query_scalar("SELECT coalesce(max(version), 0) + 1 FROM policies").fetch_one(&mut *transaction).await?;
        let insert = query("INSERT INTO policies VALUES ($1, $2, $3, $4, $5, $6, $7)")
            .bind(version)
            .bind(release.stage.to_string());
        let insert = insert.bind(signed(release.published_ms)).bind(&release.author).bind(&release.reason);
        insert.bind(serde_json::to_string(&release.canary)?).bind(&release.source).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(version.unsigned_abs())
    }

    pub async fn promote(&self) -> Result<()> {
        Ok(query("UPDATE policies SET state = 'stable' WHERE state = 'canary'")
            .execute(&self.writer)
            .await
            .map(drop)?)
    }

    /// The latest release at this stage with a version below `below`.
    pub async fn latest_release(&self, stage: Stage, below: u64) -> Result<Option<Release>> {
        let select = query_as("SELECT * FROM policies WHERE state = $1 AND version < $2 ORDER BY version DESC LIMIT 1");
        select.bind(stage.to_string()).bind(signed(below)).fetch_optional(&self.readers).await?.map(release).transpose()
    }

    /// One version, or with 0 all of them without their text.
    pub async fn releases(&self, version: u64) -> Result<Vec<Release>> {
        let select =
            "SELECT version, state, published_ms, author, reason, canary, CASE WHEN $1 = 0 THEN '' ELSE source END
                      FROM policies WHERE $1 IN (0, version) ORDER BY version";
        query_as(select).bind(signed(version)).fetch_all(&self.readers).await?.into_iter().map(release).collect()
    }

    /// The calls decided under a version, and the denials and rejections among them.
    pub async fn outcomes(&self, version: u64) -> Result<(u64, u64)> {
        let select =
            query_as::<_, (i64, i64)>("SELECT calls, refused FROM outcomes WHERE version = $1").bind(signed(version));
        let (calls, refused) = select.fetch_optional(&self.readers).await?.unwrap_or_default();
        Ok((calls.unsigned_abs(), refused.unsigned_abs()))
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
        let upsert = "INSERT INTO guards VALUES ($1, $2, $3, $4, $6, $5) ON CONFLICT (id)
                      DO UPDATE SET policy_version = $2, restriction_version = $3, refusal = $4, seen_ms = $5, has_local_policy = $6";
        let upsert = query(upsert)
            .bind(&holding.guard)
            .bind(signed(holding.policy_version))
            .bind(signed(holding.restriction_version));
        Ok(upsert
            .bind(&holding.refusal)
            .bind(signed(now))
            .bind(i64::from(holding.has_local_policy))
            .execute(&self.writer)
            .await
            .map(drop)?)
    }

    pub async fn holdings(&self) -> Result<Vec<Holding>> {
        let rows = query_as(
            "SELECT id, policy_version, restriction_version, refusal, has_local_policy FROM guards ORDER BY id",
        )
        .fetch_all(&self.readers)
        .await?;
        let holding = |(guard, policy, restriction, refusal, local): (String, i64, i64, String, i64)| Holding {
            guard,
            policy_version: policy.unsigned_abs(),
            restriction_version: restriction.unsigned_abs(),
            refusal,
            has_local_policy: local != 0,
        };
        Ok(rows.into_iter().map(holding).collect())
    }
}
