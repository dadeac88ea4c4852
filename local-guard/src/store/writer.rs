//! Transactions, and the group commit.

use std::sync::atomic::Ordering;
use std::sync::{Arc, MutexGuard, OnceLock};

use anyhow::{Result, anyhow};
use rusqlite::{Connection, ToSql};

use super::{Store, lock, set_meta};

/// Says how the commit of a staged event went, once it has been tried.
#[derive(Clone, Default)]
pub struct Ticket(Arc<OnceLock<Result<(), String>>>);

#[derive(Clone, Copy)]
pub(super) struct Totals {
    pub next_sequence: u64,
    /// The size of all records.
    pub bytes: u64,
    /// The size of the journal.
    pub state_bytes: u64,
    /// The changes in the records up to this one are in the journal.
    pub filed: u64,
}

pub(super) struct Writer {
    pub connection: Connection,
    pub committed: Totals,
    /// The open transaction. Its totals are `None` while an event is being added, and so after a panic.
    staged: Option<(Option<Totals>, Ticket)>,
}

/// Adds to a transaction.
pub struct Batch<'a> {
    pub(super) connection: &'a Connection,
    pub(super) totals: Totals,
    pub(super) epoch: u64,
    pub(super) generation: u64,
}

impl Writer {
    pub fn new(connection: Connection, committed: Totals) -> Self {
        Self { connection, committed, staged: None }
    }

    /// Not rusqlite's own transaction, which parses BEGIN and COMMIT anew each time.
    fn run(&self, sql: &str) -> Result<()> {
        Ok(self.connection.prepare_cached(sql)?.execute([]).map(drop)?)
    }
}

impl Store {
    /// Rises whenever staged events are lost.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    /// Adds to the open transaction. Nothing of it stays unless [`Self::commit`] succeeds for the ticket.
    pub fn stage<T>(&self, fill: impl FnOnce(&mut Batch) -> Result<T>) -> Result<(T, Ticket)> {
        self.fill(&mut lock(&self.writer), fill)
    }

    pub fn commit(&self, ticket: &Ticket) -> Result<()> {
        if ticket.0.get().is_none() {
            drop(self.idle_writer());
        }
        ticket
            .0
            .get()
            .cloned()
            .unwrap_or_else(|| Err("the event was not stored".to_owned()))
            .map_err(|error| anyhow!(error))
    }

    /// A transaction of its own, so that its failure is no other event's.
    pub fn write<T>(&self, fill: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        let writer = &mut *self.idle_writer()?;
        let (value, _) = self.fill(writer, fill)?;
        self.finish(writer).map(|()| value)
    }

    /// The writer, with all that was staged committed.
    pub(super) fn idle_writer(&self) -> Result<MutexGuard<'_, Writer>> {
        let mut writer = lock(&self.writer);
        self.finish(&mut writer).map(|()| writer)
    }

    fn fill<T>(&self, writer: &mut Writer, fill: impl FnOnce(&mut Batch) -> Result<T>) -> Result<(T, Ticket)> {
        let is_first = writer.staged.is_none();
        let (totals, ticket) = writer.staged.get_or_insert_with(|| (Some(writer.committed), Ticket::default()));
        let (totals, ticket) = (totals.take(), ticket.clone());
        let filled = totals.ok_or_else(panicked).and_then(|totals| {
            if is_first {
                // An earlier rollback may have failed.
                if !writer.connection.is_autocommit() {
                    writer.run("ROLLBACK")?;
                }
                writer.run("BEGIN IMMEDIATE")?;
            }
            let mut batch =
                Batch { connection: &writer.connection, totals, epoch: self.epoch, generation: self.generation() };
            fill(&mut batch).map(|value| (value, batch.totals))
        });
        let (value, totals) = filled.inspect_err(|error| self.abandon(writer, error, !is_first))?;
        writer.staged = Some((Some(totals), ticket.clone()));
        Ok((value, ticket))
    }

    fn finish(&self, writer: &mut Writer) -> Result<()> {
        let Some((totals, ticket)) = writer.staged.clone() else { return Ok(()) };
        let committed = totals.ok_or_else(panicked).and_then(|totals| writer.run("COMMIT").map(|()| totals));
        writer.committed = committed.inspect_err(|error| self.abandon(writer, error, true))?;
        writer.staged = None;
        ticket.0.get_or_init(|| Ok(()));
        Ok(())
    }

    /// `was_applied` says that states in memory have taken up changes of this transaction.
    fn abandon(&self, writer: &mut Writer, error: &anyhow::Error, was_applied: bool) {
        // SQLite may have rolled back already.
        let _ = writer.run("ROLLBACK");
        self.generation.fetch_add(was_applied.into(), Ordering::Release);
        if let Some((_, ticket)) = writer.staged.take() {
            ticket.0.get_or_init(|| Err(format!("{error:#}")));
        }
    }
}

fn panicked() -> anyhow::Error {
    anyhow!("the guard hit an internal error")
}

impl Batch<'_> {
    pub(super) fn execute(&self, sql: &str, values: impl rusqlite::Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(values)?)
    }

    pub fn set_meta(&self, key: &str, value: impl ToSql) -> Result<()> {
        set_meta(self.connection, key, value)
    }

    /// The id of a decision in the next record. The epoch's part keeps an old id from naming a new decision.
    pub fn next_id(&self) -> String {
        format!("{}-{:04x}", self.totals.next_sequence, self.epoch & 0xffff)
    }
}
