//! Named numbers, and the cache of votes.

use anyhow::Result;
use sqlx::{Any, Executor};

use super::Store;
use super::sql::{number, rows, run, values};
use crate::Vote;

/// Rises with each change of policies, keys, tokens or revoked guards.
pub(super) const FLEET: &str = "fleet";
/// Rises with each change of the cases, or of what was learned from them.
pub(super) const KNOWLEDGE: &str = "knowledge";
/// The version of the last order.
pub(super) const ORDERS: &str = "orders";
/// The last policy version that may have been given out.
pub(super) const POLICIES: &str = "policies";

/// What tells a replica that another has changed something.
#[derive(Default)]
pub struct Revisions {
    pub fleet: u64,
    pub knowledge: u64,
    pub orders: u64,
}

/// Raises a counter by one, or to `least`. Its row stays locked until the commit, so values commit in order.
pub(super) async fn next(on: impl Executor<'_, Database = Any>, name: &str, least: u64) -> Result<u64> {
    let upsert = "INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name)
                  DO UPDATE SET value = CASE WHEN counters.value < $2 THEN $2 ELSE counters.value + 1 END RETURNING value AS n";
    number(on, upsert, values![name, least.max(1)]).await
}

pub(super) async fn add(on: impl Executor<'_, Database = Any>, name: &str, amount: i64) -> Result<()> {
    let upsert = "INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = counters.value + $2";
    run(on, upsert, values![name, amount]).await.map(drop)
}

impl Store {
    pub async fn revisions(&self) -> Result<Revisions> {
        let select = "SELECT name, value FROM counters WHERE name IN ($1, $2, $3)";
        let read = |row: &super::sql::Row| Ok((row.text("name")?, row.number("value")?));
        let all = rows(&self.readers, select, values![FLEET, KNOWLEDGE, ORDERS], read).await?;
        let of = |name: &str| all.iter().find(|(own, _)| own == name).map_or(0, |(_, value)| *value);
        Ok(Revisions { fleet: of(FLEET), knowledge: of(KNOWLEDGE), orders: of(ORDERS) })
    }

    pub async fn counter(&self, name: &str) -> Result<u64> {
        number(&self.readers, "SELECT value AS n FROM counters WHERE name = $1", values![name]).await
    }

    pub async fn set(&self, name: &str, value: u64) -> Result<()> {
        let upsert = "INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        run(&self.writer, upsert, values![name, value]).await.map(drop)
    }

    pub async fn add(&self, name: &str, amount: i64) -> Result<()> {
        add(&self.writer, name, amount).await
    }

    /// Returns false, and adds nothing, if the sum would pass `cap`.
    pub async fn add_within(&self, name: &str, amount: u64, cap: u64) -> Result<bool> {
        let upsert = "INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name)
                      DO UPDATE SET value = counters.value + $2 WHERE counters.value <= $3 - $2";
        Ok(amount <= cap && run(&self.writer, upsert, values![name, amount, cap]).await? > 0)
    }

    pub async fn cached_vote(&self, question: &str) -> Result<Option<Vote>> {
        let select = "SELECT vote FROM votes WHERE question = $1";
        Ok(rows(&self.readers, select, values![question], |row| row.json("vote")).await?.pop())
    }

    pub async fn cache_vote(&self, question: &str, guard: &str, session: &str, vote: &Vote) -> Result<()> {
        let insert = "INSERT INTO votes VALUES ($1, $2, $3, $4) ON CONFLICT (question) DO NOTHING";
        run(&self.writer, insert, values![question, guard, session, serde_json::to_string(vote)?]).await.map(drop)
    }
}
