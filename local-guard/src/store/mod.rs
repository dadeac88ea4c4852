//! The guard's SQLite database: audit trail and spool, session state, approvals.
//!
//! One writer commits an event and its state changes together, before the reply. Events that come at about the same
//! time share a commit: each is staged, and the first that needs its reply commits them all. If that fails, all of them
//! fail, and the store's generation rises, which tells every state in memory that it may be ahead of the disk.
//!
//! A commit is in the write-ahead log at once, so it survives `kill -9`. [`Store::sync`] makes it survive a power cut,
//! and runs four times a second and after anything that restricts. After a power cut, sequences that the analyzer
//! has seen may be used again; each start has its own epoch, so they are still new events.

mod approvals;
mod journal;
mod spool;
mod writer;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags, OptionalExtension, ToSql, params};

pub use self::journal::{Entry, subject_of};
pub use self::writer::{Batch, Ticket};
use self::writer::{Totals, Writer};

/// Each runs once, in order. `PRAGMA user_version` counts those that have.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];
/// Past this many pages, the log is made to start over.
const LOG_PAGES: i64 = 4_096;
/// The most times that a checkpoint goes after what was written while it ran.
const PASSES: usize = 8;

pub struct Store {
    writer: Mutex<Writer>,
    /// For the decision path alone, so that a long listing never delays a call.
    loader: Mutex<Connection>,
    reader: Mutex<Connection>,
    log: PathBuf,
    pub id: String,
    epoch: u64,
    generation: AtomicU64,
}

/// A panic leaves nothing half done: the next write rolls back, and a state that was in use is loaded again.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_at(path).with_context(|| format!("cannot open the guard's store {}", path.display()))
    }

    fn open_at(path: &Path) -> Result<Self> {
        let connect = || -> Result<Connection> {
            // It locks the file for this process once, where the usual way takes several system calls for each commit.
            let connection = Connection::open_with_flags_and_vfs(path, OpenFlags::default(), "unix-excl")?;
            connection.set_prepared_statement_cache_capacity(32);
            connection.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0;
                 PRAGMA journal_size_limit = 33554432; PRAGMA cache_size = -1024; PRAGMA secure_delete = FAST;",
            )?;
            Ok(connection)
        };
        let mut connection = connect()?;
        let transaction = connection.transaction()?;
        let version: usize = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(version <= MIGRATIONS.len(), "a newer callwarden wrote it (format {version})");
        MIGRATIONS.iter().skip(version).try_for_each(|migration| transaction.execute_batch(migration))?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;

        let id = meta(&transaction, "id")?.map_or_else(callwarden_runtime::random_hex::<8>, Ok)?;
        // From the clock, so that a store restored from a backup does not repeat an epoch.
        let epoch = (meta(&transaction, "epoch")?.unwrap_or(0_u64) + 1).max(callwarden_runtime::now());
        set_meta(&transaction, "id", &id)?;
        set_meta(&transaction, "epoch", epoch)?;
        let sums = "SELECT coalesce(max(sequence), 0), coalesce(sum(size), 0) FROM records";
        let (last, bytes): (u64, u64) = transaction.query_row(sums, [], |row| row.try_into())?;
        let state_bytes =
            transaction.query_row("SELECT coalesce(sum(length(changes)), 0) FROM journal", [], |row| row.get(0))?;
        let (acknowledged, filed) =
            (meta(&transaction, "acknowledged")?.unwrap_or(0), meta(&transaction, "filed")?.unwrap_or(0));
        let totals = Totals { next_sequence: last.max(acknowledged).max(filed) + 1, bytes, state_bytes, filed };
        transaction.commit()?;

        let store = Self {
            writer: Mutex::new(Writer::new(connection, totals)),
            loader: Mutex::new(connect()?),
            reader: Mutex::new(connect()?),
            log: path.with_file_name(format!("{}-wal", path.file_name().unwrap_or_default().display())),
            id,
            epoch,
            generation: AtomicU64::new(0),
        };
        store.sync()?;
        Ok(store)
    }

    pub fn is_unused(&self) -> bool {
        lock(&self.writer).committed.next_sequence == 1
    }

    /// Puts every commit so far on the disk.
    pub fn sync(&self) -> Result<()> {
        // An event whose caller hung up may still be staged.
        drop(self.idle_writer()?);
        File::open(&self.log).and_then(|log| log.sync_data()).context("cannot sync the guard's store")
    }

    /// Copies the log into the database, without holding up the writer for the bulk of it.
    pub fn checkpoint(&self) -> Result<()> {
        let pass = |connection: &Connection| {
            connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get::<_, i64>(1))
        };
        let reader = lock(&self.reader);
        let mut pages = pass(&reader)?;
        if pages <= LOG_PAGES {
            return Ok(());
        }
        // The log starts over only if a write finds it fully copied, which steady traffic never allows. So calls
        // wait for a last pass, once the others have left it little to do.
        for _ in 0..PASSES {
            let before = std::mem::replace(&mut pages, pass(&reader)?);
            if pages - before < LOG_PAGES / 16 {
                break;
            }
        }
        pass(&self.idle_writer()?.connection)?;
        Ok(())
    }

    pub fn meta<T: FromSql>(&self, key: &str) -> Result<Option<T>> {
        meta(&lock(&self.reader), key)
    }
}

fn meta<T: FromSql>(connection: &Connection, key: &str) -> Result<Option<T>> {
    Ok(connection
        .prepare_cached("SELECT value FROM meta WHERE key = ?")?
        .query_row([key], |row| row.get(0))
        .optional()?)
}

fn set_meta(connection: &Connection, key: &str, value: impl ToSql) -> Result<()> {
    connection.prepare_cached("INSERT OR REPLACE INTO meta VALUES (?, ?)")?.execute(params![key, value])?;
    Ok(())
}
