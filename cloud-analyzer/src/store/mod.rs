//! The analyzer's database: SQLite, or PostgreSQL for a cluster. Each query is written once, for sqlx's `Any` driver.
//!
//! Replicas share nothing else. To keep clear of deadlocks, a transaction takes rows in this order: cursors,
//! sessions, jobs, the rest, and counters last; and within a table, in order of key.

mod access;
mod approvals;
pub mod archive;
mod cases;
mod counters;
mod growth;
mod guards;
mod ingest;
mod jobs;
mod orders;
mod policies;
mod proposals;
mod retention;
mod sessions;
pub(crate) mod sql;
pub(crate) mod views;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use callwarden_runtime::{Home, Tier};
use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Executor, Transaction};
use tokio::sync::{Mutex, MutexGuard};

pub use self::access::StoredKey;
pub use self::guards::{Group, Report, StoredGuard};
pub use self::jobs::{Job, Outcome};
pub use self::orders::StoredOrder;
pub use self::policies::{Release, Stage};
pub use self::proposals::{State, Stored, WAITING};
pub use self::sessions::{Past, Review};
use self::sql::{number, run, values};

/// Each runs once, in order.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];
/// An empty file, which says that the store has moved to PostgreSQL.
const MOVED: &str = "moved";
/// Sets our advisory locks apart from those of other programs.
const LOCKS: i64 = 0x6377 << 32;

pub struct Store {
    /// On SQLite, one connection: it has one writer, and waiting in the pool is fairer than its busy handler.
    writer: AnyPool,
    readers: AnyPool,
    pub is_shared: bool,
    turns: [Mutex<()>; 3],
}

/// Work that takes turns, over all replicas.
#[derive(Clone, Copy)]
pub enum Task {
    Publishing,
    Learning,
    Tending,
}

pub struct Turn<'a> {
    /// In a mutex only so that a turn can be shown across threads.
    _lock: Option<Mutex<Transaction<'static, Any>>>,
    _own: MutexGuard<'a, ()>,
}

pub fn sqlite_file(home: &Home) -> PathBuf {
    home.state(Tier::Analyzer).join("analyzer.db")
}

impl Store {
    /// `url` names a PostgreSQL database. Without one, the store is a file in the home folder.
    pub async fn open(home: &Home, url: Option<&str>) -> Result<Self> {
        let (file, moved) = (sqlite_file(home), sqlite_file(home).with_file_name(MOVED));
        // Each of these would start an empty installation, with keys that no guard trusts.
        ensure!(
            !file.metadata().is_ok_and(|file| file.len() == 0),
            "{} is empty; set analyzer.db* aside, and run `callwarden store restore` if you have a backup",
            file.display()
        );
        ensure!(
            url.is_none() || !file.exists(),
            "`analyzer.database` is set, but this installation's data is in {}; move it with `callwarden store move`",
            file.display()
        );
        ensure!(
            url.is_some() || file.exists() || !moved.exists(),
            "this installation has moved to PostgreSQL; set `analyzer.database`"
        );
        let store = Self::connect(home, url).await?;
        let mut transaction = store.writer.begin().await?;
        store.migrate(&mut transaction, MIGRATIONS.len()).await.context("cannot open the analyzer's store")?;
        transaction.commit().await?;
        Ok(store)
    }

    async fn connect(home: &Home, url: Option<&str>) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let pool = |size, set_up: &'static str| {
            let options = AnyPoolOptions::new().max_connections(size).test_before_acquire(url.is_some());
            options
                .after_connect(move |connection, _| Box::pin(async move { connection.execute(set_up).await.map(drop) }))
        };
        let (writer, readers) = if let Some(url) = url.map(str::trim) {
            ensure!(
                url.starts_with("postgres://") || url.starts_with("postgresql://"),
                "`analyzer.database` must be a URL that starts with postgres://"
            );
            callwarden_runtime::use_ring_for_tls();
            // A replica that is cut off must not keep its row locks.
            let pool = pool(16, "SET idle_in_transaction_session_timeout = '30s'; SET client_min_messages = warning");
            // The pool would try again in silence, and then report only that its time ran out.
            <AnyConnection as sqlx::Connection>::connect(url).await.context("cannot connect to PostgreSQL")?;
            let pool = pool.acquire_timeout(Duration::from_secs(10)).connect_lazy(url)?;
            (pool.clone(), pool)
        } else {
            let path = sqlite_file(home);
            let location = percent_encoding::percent_encode(
                path.as_os_str().as_encoded_bytes(),
                percent_encoding::NON_ALPHANUMERIC,
            );
            let url = format!("sqlite:{location}?mode=rwc");
            // A guard may delete what is acknowledged, so every commit is synced.
            let set_up = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON";
            <AnyConnection as sqlx::Connection>::connect(&url)
                .await?
                .execute(set_up)
                .await
                .with_context(|| format!("cannot open {}", path.display()))?;
            (pool(1, set_up).connect_lazy(&url)?, pool(4, "PRAGMA query_only = ON").connect_lazy(&url)?)
        };
        Ok(Self { writer, readers, is_shared: url.is_some(), turns: Default::default() })
    }

    /// Brings the schema up to `format`, and returns the format that it had.
    async fn migrate(&self, transaction: &mut AnyConnection, format: usize) -> Result<usize> {
        if self.is_shared {
            run(&mut *transaction, "SELECT 1 FROM pg_advisory_xact_lock($1)", values![LOCKS - 1]).await?;
        }
        transaction.execute("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").await?;
        let done = number(&mut *transaction, "SELECT count(*) AS n FROM migrations", values![]).await? as usize;
        ensure!(done <= MIGRATIONS.len(), "a newer callwarden wrote it (format {done})");
        for (version, migration) in (1_i64..).zip(MIGRATIONS).take(format).skip(done) {
            let migration = migration.replace(" BLOB ", if self.is_shared { " BYTEA " } else { " BLOB " });
            sqlx::raw_sql(AssertSqlSafe(migration)).execute(&mut *transaction).await?;
            run(&mut *transaction, "INSERT INTO migrations VALUES ($1)", values![version]).await?;
        }
        Ok(done)
    }

    pub async fn turn(&self, task: Task) -> Result<Turn<'_>> {
        let own = self.turns.get(task as usize).context("no such task")?.lock().await;
        if !self.is_shared {
            return Ok(Turn { _lock: None, _own: own });
        }
        let mut lock = self.writer.begin().await?;
        lock.execute("SET LOCAL idle_in_transaction_session_timeout = '5min'").await?;
        run(&mut *lock, "SELECT 1 FROM pg_advisory_xact_lock($1)", values![LOCKS + task as i64]).await?;
        Ok(Turn { _lock: Some(Mutex::new(lock)), _own: own })
    }
}
