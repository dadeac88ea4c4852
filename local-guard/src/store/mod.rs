//! The guard's SQLite database: audit trail and spool, session state, approvals.
//!
//! One writer commits an event and its state changes together, before the reply. A commit is in the
//! write-ahead log at once, so it survives `kill -9`. [`Store::sync`] makes it survive a power cut, and
//! runs every second and after anything that restricts. After a power cut, sequences that the analyzer
//! has seen may be used again; each start has its own epoch, so they are still new events.

mod approvals;
mod journal;
mod spool;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use callwarden_proto::v1::Record;
use callwarden_proto::v1::record::Event;
use prost::Message;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, ToSql, params};

pub use self::journal::Entry;

/// Each runs once, in order. `PRAGMA user_version` counts those that have.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];
/// Past this many pages, the log is made to start over.
const LOG_PAGES: i64 = 4_096;

pub struct Store {
    writer: Mutex<Writer>,
    /// For the decision path alone, so that a long listing never delays a call.
    loader: Mutex<Connection>,
    reader: Mutex<Connection>,
    log: PathBuf,
    pub id: String,
    epoch: u64,
}

struct Writer {
    connection: Connection,
    next_sequence: u64,
    /// The size of all records.
    bytes: u64,
}

/// A transaction. Nothing of it stays unless [`Store::write`] succeeds.
pub struct Batch<'a> {
    connection: &'a Connection,
    epoch: u64,
    next_sequence: u64,
    bytes: u64,
}

/// A panic leaves nothing half done: the next write rolls back, and state changes only after its commit.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_at(path).with_context(|| format!("cannot open the guard's store {}", path.display()))
    }

    fn open_at(path: &Path) -> Result<Self> {
        let connect = || -> Result<Connection> {
            let connection = Connection::open(path)?;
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
        let totals = "SELECT coalesce(max(sequence), 0), coalesce(sum(length(record)), 0) FROM records";
        let (last, bytes): (u64, u64) = transaction.query_row(totals, [], |row| row.try_into())?;
        let next_sequence = last.max(meta(&transaction, "acknowledged")?.unwrap_or(0)) + 1;
        transaction.commit()?;

        let store = Self {
            writer: Mutex::new(Writer { connection, next_sequence, bytes }),
            loader: Mutex::new(connect()?),
            reader: Mutex::new(connect()?),
            log: path.with_file_name(format!("{}-wal", path.file_name().unwrap_or_default().display())),
            id,
            epoch,
        };
        store.sync()?;
        Ok(store)
    }

    pub fn write<T>(&self, fill: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        let writer = &mut *lock(&self.writer);
        // Not rusqlite's own transaction, which parses BEGIN and COMMIT anew for every event.
        let run = |sql| writer.connection.prepare_cached(sql).and_then(|mut statement| statement.execute([]));
        if !writer.connection.is_autocommit() {
            run("ROLLBACK")?;
        }
        run("BEGIN IMMEDIATE")?;
        let mut batch = Batch {
            connection: &writer.connection,
            epoch: self.epoch,
            next_sequence: writer.next_sequence,
            bytes: writer.bytes,
        };
        match fill(&mut batch).and_then(|value| Ok(run("COMMIT").map(|_| value)?)) {
            Ok(value) => {
                (writer.next_sequence, writer.bytes) = (batch.next_sequence, batch.bytes);
                Ok(value)
            }
            Err(error) => {
                // SQLite may have rolled back already. If this fails otherwise, the next write tries again.
                let _ = run("ROLLBACK");
                Err(error)
            }
        }
    }

    /// Puts every commit so far on the disk.
    pub fn sync(&self) -> Result<()> {
        File::open(&self.log).and_then(|log| log.sync_data()).context("cannot sync the guard's store")
    }

    /// Copies the log into the database, without holding up the writer for the bulk of it.
    pub fn checkpoint(&self) -> Result<()> {
        let pass = |connection: &Connection| {
            connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get::<_, i64>(1))
        };
        let reader = lock(&self.reader);
        if pass(&reader)? > LOG_PAGES {
            // The log starts over only if a write finds it fully copied, which steady traffic never allows.
            pass(&reader)?;
            pass(&lock(&self.writer).connection)?;
        }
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

impl Batch<'_> {
    fn execute(&self, sql: &str, values: impl rusqlite::Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(values)?)
    }

    pub fn set_meta(&self, key: &str, value: impl ToSql) -> Result<()> {
        set_meta(self.connection, key, value)
    }

    /// The id of a decision in the next record. The epoch's part keeps an old id from naming a new decision.
    pub fn next_id(&self) -> String {
        format!("{}-{:04x}", self.next_sequence, self.epoch & 0xffff)
    }

    pub fn append(&mut self, record: &Record) -> Result<()> {
        let verdict = match &record.event {
            Some(Event::Call(call)) => call.decision.as_ref().map_or(0, |decision| decision.verdict),
            _ => 0,
        };
        let bytes = record.encode_to_vec();
        let row = params![self.next_sequence, self.epoch, record.session, verdict, spool::worth(record) as u8, bytes];
        self.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", row)?;
        self.next_sequence += 1;
        self.bytes += bytes.len() as u64;
        Ok(())
    }
}
