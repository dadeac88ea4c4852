//! The guards: who may connect, and what each last reported.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use callwarden_engine::excerpt;
use callwarden_proto::v1::Holding;

use super::Store;
use super::counters::{FLEET, next};
use super::orders::{StoredOrder, add_order};
use super::sql::{Row, insert, number, rows, run, values};

/// A guard that has not reported for three heartbeats is offline.
const ONLINE_MS: u64 = 35_000;

/// Labels: those of a guard, or those that a guard must have to belong to a group.
pub type Group = BTreeMap<String, String>;

pub struct StoredGuard {
    pub holding: Holding,
    pub labels: Group,
    pub is_revoked: bool,
    pub is_online: bool,
    pub seen_ms: u64,
    pub expires_ms: u64,
}

#[derive(Clone)]
pub struct Report {
    pub holding: Holding,
    /// Names the connection, so that the end of an old one cannot mark a new one offline.
    pub link: String,
    pub is_online: bool,
}

fn guard(row: &Row, now: u64) -> Result<StoredGuard> {
    let holding = Holding {
        guard: row.text("id")?,
        policy_version: row.number("policy_version")?,
        order_version: row.number("order_version")?,
        refusal: row.text("refusal")?,
        refused_version: row.number("refused_version")?,
        has_local_policy: row.number("has_local_policy")? != 0,
        policy_key: row.text("policy_key")?,
        spooled: row.number("spooled")?,
        shed: row.number("shed")?,
        hostname: row.text("hostname")?,
        build: row.text("build")?,
        quarantines: None,
    };
    Ok(StoredGuard {
        holding,
        labels: row.json("labels")?,
        is_revoked: row.number("revoked")? != 0,
        is_online: row.number("online_ms")? > now,
        seen_ms: row.number("seen_ms")?,
        expires_ms: row.number("expires_ms")?,
    })
}

impl Store {
    pub async fn note_reports(&self, reports: Arc<[Report]>, now: u64) -> Result<Vec<()>> {
        let mut latest = BTreeMap::<&str, &Report>::new();
        for report in reports.iter() {
            let kept = latest.entry(&report.holding.guard).or_insert(report);
            if report.is_online || report.link == kept.link {
                *kept = report;
            }
        }
        let row = |Report { holding: held, link, is_online }: &Report| {
            // The clock bounds what a guard can claim, so that none can use up the version numbers.
            let (policy, online) = (held.policy_version.min(now), if *is_online { now + ONLINE_MS } else { 0 });
            values![
                &held.guard,
                link,
                now,
                online,
                policy,
                held.order_version,
                held.refused_version,
                held.has_local_policy,
                excerpt(&held.policy_key, 64),
                excerpt(&held.refusal, 1_000),
                held.spooled.min(now),
                held.shed.min(now),
                excerpt(&held.hostname, 253),
                excerpt(&held.build, 32),
            ]
        };
        let columns = "link, seen_ms, online_ms, policy_version, order_version, refused_version, has_local_policy, \
                       policy_key, refusal, spooled, shed, hostname, build";
        let update = format!(
            "ON CONFLICT (id) DO UPDATE SET ({columns}) = (excluded.{}) WHERE excluded.online_ms > 0 OR guards.link = excluded.link",
            columns.replace(", ", ", excluded.")
        );
        let (mut transaction, all) = (self.writer.begin().await?, Vec::from_iter(latest.into_values().map(row)));
        insert(&mut transaction, &format!("guards (id, {columns})"), all, &update).await?;
        Ok(transaction.commit().await.map(|()| vec![(); reports.len()])?)
    }

    /// Those that are revoked too.
    pub async fn guards(&self, now: u64) -> Result<Vec<StoredGuard>> {
        rows(&self.readers, "SELECT * FROM guards ORDER BY hostname, id", values![], |row| guard(row, now)).await
    }

    /// The guard with this id, or those with this host name.
    pub async fn guards_named(&self, name: &str, now: u64) -> Result<Vec<StoredGuard>> {
        let select = "SELECT * FROM guards WHERE id = $1 OR (lower(hostname) = $1 AND revoked = 0)";
        rows(&self.readers, select, values![name.trim().to_lowercase()], |row| guard(row, now)).await
    }

    /// Those that are online, and have neither taken nor refused this policy version or a later one.
    pub async fn guards_below(&self, version: u64, now: u64) -> Result<Vec<StoredGuard>> {
        let select = "SELECT * FROM guards WHERE policy_version < $1 AND refused_version < $1 AND online_ms > $2 AND revoked = 0";
        rows(&self.readers, select, values![version, now], |row| guard(row, now)).await
    }

    pub async fn refusers(&self, version: u64) -> Result<Vec<String>> {
        let select = "SELECT id FROM guards WHERE refused_version = $1 AND policy_version < $1";
        rows(&self.readers, select, values![version], |row| row.text("id")).await
    }

    /// How many guards in `audience` there are, how many hold the order and the key, and how many are online without.
    pub async fn delivery(&self, audience: &str, order: u64, key: &str, now: u64) -> Result<[u64; 3]> {
        let select = "SELECT count(*) AS guards, count(*) FILTER (WHERE has) AS held,
                             count(*) FILTER (WHERE NOT has AND online_ms > $4 AND refused_version < $5) AS awaited
                      FROM (SELECT online_ms, refused_version, order_version >= $2 AND $3 IN ('', policy_key) AS has FROM guards
                            WHERE revoked = 0 AND $1 IN ('*', id)) AS audience";
        let read = |row: &Row| Ok([row.number("guards")?, row.number("held")?, row.number("awaited")?]);
        Ok(rows(&self.readers, select, values![audience, order, key, now, u64::MAX], read)
            .await?
            .pop()
            .unwrap_or_default())
    }

    /// Each set of labels in use, with the highest known policy version that a guard with it holds.
    pub async fn highest_held(&self) -> Result<Vec<(Group, u64)>> {
        let select = "SELECT labels, max(policy_version) AS version FROM guards
                      WHERE revoked = 0 AND policy_version IN (SELECT version FROM policies) GROUP BY labels";
        rows(&self.readers, select, values![], |row| Ok((row.json("labels")?, row.number("version")?))).await
    }

    pub async fn has_local_policies(&self) -> Result<bool> {
        let select = "SELECT count(*) AS n FROM guards WHERE has_local_policy <> 0 AND revoked = 0";
        Ok(number(&self.readers, select, values![]).await? > 0)
    }

    pub async fn labels(&self, guard: &str) -> Result<Group> {
        let select = "SELECT labels FROM guards WHERE id = $1";
        Ok(rows(&self.readers, select, values![guard], |row| row.json("labels")).await?.pop().unwrap_or_default())
    }

    pub async fn set_labels(&self, guard: &str, labels: &Group, now: u64) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        let row = values![guard, serde_json::to_string(labels)?];
        run(&mut *transaction, "UPDATE guards SET labels = $2 WHERE id = $1", row).await?;
        add_order(&mut transaction, StoredOrder::new(guard, None, now + ONLINE_MS), now).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn revoke_guard(&self, guard: &str) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        run(&mut *transaction, "UPDATE guards SET revoked = 1 WHERE id = $1", values![guard]).await?;
        next(&mut *transaction, FLEET, 0).await?;
        Ok(transaction.commit().await?)
    }

    /// Hands the orders of a revoked guard to the one that its host has joined as.
    pub async fn succeed(&self, former: &str, guard: &str) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        let name =
            "UPDATE guards SET successor = $2 WHERE revoked <> 0 AND ((id = $1 AND successor = '') OR successor = $1)
                        AND $1 IN (SELECT id FROM guards WHERE revoked <> 0 AND successor = '')";
        if run(&mut *transaction, name, values![former, guard]).await? > 0 {
            run(&mut *transaction, "UPDATE orders SET guard = $2 WHERE guard = $1", values![former, guard]).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The guard that now takes the orders about this one's sessions.
    pub async fn successor(&self, guard: &str) -> Result<String> {
        let select = "SELECT successor FROM guards WHERE id = $1 AND successor <> ''";
        Ok(rows(&self.readers, select, values![guard], |row| row.text("successor"))
            .await?
            .pop()
            .unwrap_or_else(|| guard.to_owned()))
    }

    pub async fn revoked_guards(&self) -> Result<HashSet<String>> {
        let all =
            rows(&self.readers, "SELECT id FROM guards WHERE revoked <> 0", values![], |row| row.text("id")).await?;
        Ok(all.into_iter().collect())
    }

    /// Notes a new certificate. Returns false for a guard that is revoked.
    pub async fn certify(&self, guard: &str, expires_ms: u64) -> Result<bool> {
        let upsert = "INSERT INTO guards (id, expires_ms) VALUES ($1, $2)
                      ON CONFLICT (id) DO UPDATE SET expires_ms = $2 WHERE guards.revoked = 0";
        Ok(run(&self.writer, upsert, values![guard, expires_ms]).await? > 0)
    }
}
