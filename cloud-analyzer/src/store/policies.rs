//! Versions of the policy.

use anyhow::Result;

use super::counters::{FLEET, POLICIES, next};
use super::sql::{Row, number, rows, run, values};
use super::{Group, Store};

#[derive(Clone, Copy, Default, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    /// It is, or once was, meant for its whole group.
    #[default]
    Stable,
    Canary,
    RolledBack,
    /// It has no text, and ends its group's own policy.
    Retired,
}

/// One version of the policy. The default is the built-in policy, as version 0.
#[derive(Clone, Default)]
pub struct Release {
    pub version: u64,
    /// Empty for the policy of every guard that no group claims.
    pub group: Group,
    pub stage: Stage,
    pub published_ms: u64,
    pub author: String,
    pub reason: String,
    /// The guards that get it first.
    pub canary: Vec<String>,
    pub traceparent: String,
    pub source: String,
}

fn release(row: &Row) -> Result<Release> {
    Ok(Release {
        version: row.number("version")?,
        group: row.json("labels")?,
        stage: row.text("state")?.parse()?,
        published_ms: row.number("published_ms")?,
        author: row.text("author")?,
        reason: row.text("reason")?,
        canary: row.json("canary")?,
        traceparent: row.text("traceparent")?,
        source: row.text("source")?,
    })
}

impl Store {
    /// Gives the release the next version, and so ends any canary. After a restore, a guard can be ahead of the store.
    pub async fn add_release(&self, release: &Release) -> Result<u64> {
        let Release { group, stage, published_ms, author, reason, canary, traceparent, source, .. } = release;
        let mut transaction = self.writer.begin().await?;
        run(&mut *transaction, "UPDATE policies SET state = 'rolled_back' WHERE state = 'canary'", values![]).await?;
        let held = "SELECT coalesce(max(policy_version), 0) AS n FROM guards WHERE revoked = 0";
        let held = number(&mut *transaction, held, values![]).await?;
        let version = next(&mut *transaction, POLICIES, held + 1).await?;
        let (group, canary) = (serde_json::to_string(group)?, serde_json::to_string(canary)?);
        let row =
            values![version, group, stage.to_string(), *published_ms, author, reason, canary, traceparent, source];
        run(&mut *transaction, "INSERT INTO policies VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)", row).await?;
        next(&mut *transaction, FLEET, 0).await?;
        transaction.commit().await?;
        Ok(version)
    }

    pub async fn promote(&self) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        run(&mut *transaction, "UPDATE policies SET state = 'stable' WHERE state = 'canary'", values![]).await?;
        next(&mut *transaction, FLEET, 0).await?;
        Ok(transaction.commit().await?)
    }

    /// Each group's stable release, and the canary.
    pub async fn current_releases(&self) -> Result<Vec<Release>> {
        let select = "SELECT * FROM policies WHERE state = 'canary' OR (state = 'stable' AND version IN (
                          SELECT max(version) FROM policies WHERE state IN ('stable', 'retired') GROUP BY labels))";
        rows(&self.readers, select, values![], release).await
    }

    /// The group's latest stable release before `version`.
    pub async fn release_before(&self, group: &Group, version: u64) -> Result<Option<Release>> {
        let select = "SELECT * FROM policies WHERE labels = $1 AND state = 'stable' AND version < $2 ORDER BY version DESC LIMIT 1";
        Ok(rows(&self.readers, select, values![serde_json::to_string(group)?, version], release).await?.pop())
    }

    /// One version, or with 0 all of them without their text.
    pub async fn releases(&self, version: u64) -> Result<Vec<Release>> {
        let select = "SELECT version, labels, state, published_ms, author, reason, canary, traceparent,
                             CASE WHEN $1 = 0 THEN '' ELSE source END AS source
                      FROM policies WHERE $1 IN (0, version) ORDER BY version";
        rows(&self.readers, select, values![version], release).await
    }

    /// The calls decided under a version, and the denials and rejections among them.
    pub async fn outcomes(&self, version: u64) -> Result<(u64, u64)> {
        let read = |row: &Row| Ok((row.number("calls")?, row.number("refused")?));
        let select = "SELECT calls, refused FROM outcomes WHERE version = $1";
        Ok(rows(&self.readers, select, values![version], read).await?.pop().unwrap_or_default())
    }
}
