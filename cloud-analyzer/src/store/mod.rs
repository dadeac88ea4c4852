//! The analyzer's database. Queries go through sqlx's `Any` driver and keep to portable SQL.

mod cases;
mod counters;
mod fleet;
mod ingest;
mod jobs;
mod proposals;
mod sessions;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use sqlx::any::AnyPoolOptions;
use sqlx::{AnyPool, Executor};

pub use self::fleet::{Release, Stage};
pub use self::jobs::{Job, Outcome};
pub use self::proposals::{State, Stored, WAITING};

/// Each runs once, in order.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

pub struct Store {
    /// One connection: SQLite has one writer, and waiting in the pool is fairer than its busy handler.
    writer: AnyPool,
    readers: AnyPool,
}

/// SQL's integers are signed.
fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

impl Store {
    pub async fn open(path: &Path) -> Result<Self> {
        Self::open_at(path).await.with_context(|| format!("cannot open the analyzer's store {}", path.display()))
    }

    async fn open_at(path: &Path) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let location =
            percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), percent_encoding::NON_ALPHANUMERIC);
        let url = format!("sqlite:{location}?mode=rwc");
        let pool = |size| {
            // A guard deletes what is acknowledged, so every commit is synced.
            let options = AnyPoolOptions::new().max_connections(size).test_before_acquire(false);
            options.after_connect(|connection, _| {
                Box::pin(async { connection.execute("PRAGMA synchronous = FULL").await.map(drop) })
            })
        };
        let writer = pool(1).connect(&url).await?;
        writer.execute("PRAGMA journal_mode = WAL").await?;
        let mut transaction = writer.begin().await?;
        transaction.execute("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").await?;
        let done: i64 = sqlx::query_scalar("SELECT count(*) FROM migrations").fetch_one(&mut *transaction).await?;
        ensure!(done as usize <= MIGRATIONS.len(), "a newer callwarden wrote it (format {done})");
        for (version, migration) in (1_i64..).zip(MIGRATIONS).skip(done as usize) {
            sqlx::raw_sql(migration).execute(&mut *transaction).await?;
            sqlx::query("INSERT INTO migrations VALUES ($1)").bind(version).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(Self { writer, readers: pool(4).connect(&url).await? })
    }
}
