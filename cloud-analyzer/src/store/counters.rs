//! Named numbers, and the cache of votes.

use anyhow::Result;
use sqlx::{query, query_scalar};

use super::{Store, signed};
use crate::Vote;

impl Store {
    pub async fn counter(&self, name: &str) -> Result<u64> {
        let value: Option<i64> =
            query_scalar("SELECT value FROM counters WHERE name = $1").bind(name).fetch_optional(&self.readers).await?;
        Ok(value.unwrap_or(0).try_into().unwrap_or(0))
    }

    pub async fn set(&self, name: &str, value: u64) -> Result<()> {
        let upsert = query("INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2");
        Ok(upsert.bind(name).bind(signed(value)).execute(&self.writer).await.map(drop)?)
    }

    pub async fn add(&self, name: &str, amount: i64) -> Result<()> {
        let upsert =
            query("INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = counters.value + $2");
        Ok(upsert.bind(name).bind(amount).execute(&self.writer).await.map(drop)?)
    }

    /// Returns false, and adds nothing, if the sum would pass `cap`.
    pub async fn add_within(&self, name: &str, amount: u64, cap: u64) -> Result<bool> {
        let upsert = query(
            "INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = counters.value + $2 WHERE counters.value <= $3 - $2",
        );
        Ok(amount <= cap
            && upsert.bind(name).bind(signed(amount)).bind(signed(cap)).execute(&self.writer).await?.rows_affected()
                > 0)
    }

    pub async fn cached_vote(&self, question: &str) -> Result<Option<Vote>> {
        let vote: Option<String> = query_scalar("SELECT vote FROM votes WHERE question = $1")
            .bind(question)
            .fetch_optional(&self.readers)
            .await?;
        Ok(vote.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    pub async fn cache_vote(&self, question: &str, vote: &Vote) -> Result<()> {
        let insert = query("INSERT INTO votes VALUES ($1, $2) ON CONFLICT (question) DO NOTHING").bind(question);
        Ok(insert.bind(serde_json::to_string(vote)?).execute(&self.writer).await.map(drop)?)
    }
}
