//! The stored changes of sessions and agents.
//!
//! An index costs a commit several more pages. So small changes go into their event's record, and are filed in the
//! journal in bulk: when many have gathered, and before anything reads the journal, adds to it or deletes a record.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use callwarden_proto::v1::Record;
use callwarden_proto::v1::record::Event;
use callwarden_runtime::now;
use prost::Message;
use rusqlite::{OptionalExtension, params};

use super::{Batch, Store, lock, spool};

const SMALL_BYTES: usize = 1_024;
const UNFILED_RECORDS: u64 = 1_024;
const SESSION: &str = "session:";

/// Encoded changes of one subject.
#[derive(Default)]
pub struct Entry {
    pub changes: Vec<u8>,
    /// They begin with a snapshot, so that all before them can go.
    pub supersedes: bool,
    /// The store's generation when the state that they follow from was loaded.
    pub generation: u64,
}

pub fn subject_of(session: &str) -> String {
    [SESSION, session].concat()
}

impl Store {
    fn file(&self) -> Result<()> {
        let totals = self.idle_writer()?.committed;
        if totals.filed + 1 < totals.next_sequence { self.write(|batch| batch.file()) } else { Ok(()) }
    }

    /// The subject's owner and its changes, in order.
    pub fn journal(&self, subject: &str) -> Result<(Option<String>, Vec<Vec<u8>>)> {
        drop(self.idle_writer()?);
        let owner: Option<String> = lock(&self.loader)
            .prepare_cached("SELECT caller FROM owners WHERE subject = ?")?
            .query_row([subject], |row| row.get(0))
            .optional()?;
        // A session's first event gives it an owner, and until then its changes are filed at once.
        if owner.is_some() || !subject.starts_with(SESSION) {
            self.file()?;
        }
        let loader = lock(&self.loader);
        let mut changes = loader.prepare_cached("SELECT changes FROM journal WHERE subject = ? ORDER BY id")?;
        Ok((owner, changes.query_map([subject], |row| row.get(0))?.collect::<Result<_, _>>()?))
    }

    pub fn state_bytes(&self) -> u64 {
        lock(&self.writer).committed.state_bytes
    }

    /// One page of sessions, the longest silent first, each with the id and the time of its last change.
    pub fn quiet_sessions(&self, after: u64) -> Result<Vec<(String, u64, u64)>> {
        self.file()?;
        let reader = lock(&self.reader);
        let mut query = reader.prepare_cached(
            "SELECT substr(subject, length(?2) + 1), id, time_ms FROM journal AS own WHERE id > ?1 AND instr(subject, ?2) = 1
                 AND id = (SELECT max(id) FROM journal WHERE subject = own.subject) ORDER BY id LIMIT 64",
        )?;
        Ok(query.query_map(params![after, SESSION], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }
}

impl Batch<'_> {
    /// Adds a record, with the changes of its session and of its agent. `is_owned` is false for a session with no owner.
    pub fn append(&mut self, record: &Record, session: &Entry, is_owned: bool, agent: (&str, &Entry)) -> Result<()> {
        let changes = self.keep(|| subject_of(&record.session), session, is_owned)?;
        let agent_changes = self.keep(|| agent.0.to_owned(), agent.1, true)?;
        let verdict = match &record.event {
            Some(Event::Call(call)) => call.decision.as_ref().map_or(0, |decision| decision.verdict),
            _ => 0,
        };
        let (bytes, agent) = (record.encode_to_vec(), if agent_changes.is_empty() { "" } else { agent.0 });
        let size = bytes.len() + changes.len() + agent_changes.len() + agent.len() + record.session.len();
        let (sequence, worth) = (self.totals.next_sequence, spool::worth(record) as u8);
        let row =
            params![sequence, self.epoch, record.session, verdict, worth, size, changes, agent, agent_changes, bytes];
        self.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        self.totals.next_sequence += 1;
        self.totals.bytes += size as u64;
        if sequence - self.totals.filed >= UNFILED_RECORDS { self.file() } else { Ok(()) }
    }

    /// Returns the changes that are left for the record to hold.
    fn keep<'e>(&mut self, subject: impl FnOnce() -> String, entry: &'e Entry, may_wait: bool) -> Result<&'e [u8]> {
        if entry.changes.is_empty() {
            return Ok(&[]);
        }
        if may_wait && entry.changes.len() <= SMALL_BYTES && !entry.supersedes {
            return self.check(entry).map(|()| entry.changes.as_slice());
        }
        self.journal(&subject(), entry).map(|()| [].as_slice())
    }

    fn check(&self, entry: &Entry) -> Result<()> {
        ensure!(entry.generation == self.generation, "the store failed a moment ago; call again");
        Ok(())
    }

    pub fn journal(&mut self, subject: &str, entry: &Entry) -> Result<()> {
        self.check(entry)?;
        self.file()?;
        if entry.supersedes {
            self.delete(subject, u64::MAX)?;
        }
        self.add(subject, &entry.changes)
    }

    /// Deletes a subject's changes, unless it has one after the id `last`. Returns whether it did.
    fn delete(&mut self, subject: &str, last: u64) -> Result<bool> {
        let sums = "SELECT coalesce(max(id), 0), coalesce(sum(length(changes)), 0) FROM journal WHERE subject = ?";
        let (latest, bytes): (u64, u64) =
            self.connection.prepare_cached(sums)?.query_row([subject], |row| row.try_into())?;
        if latest <= last {
            self.execute("DELETE FROM journal WHERE subject = ?", [subject])?;
            self.totals.state_bytes = self.totals.state_bytes.saturating_sub(bytes);
        }
        Ok(latest <= last)
    }

    fn add(&mut self, subject: &str, changes: &[u8]) -> Result<()> {
        self.totals.state_bytes += changes.len() as u64;
        self.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?)", params![subject, now(), changes]).map(drop)
    }

    /// Copies the changes that only records hold into the journal.
    pub(super) fn file(&mut self) -> Result<()> {
        let last = self.totals.next_sequence - 1;
        if self.totals.filed == last {
            return Ok(());
        }
        let (mut sessions, mut agents) = (BTreeMap::<String, Vec<u8>>::new(), BTreeMap::new());
        let mut query = self
            .connection
            .prepare_cached("SELECT session, changes, agent, agent_changes FROM records WHERE sequence > ?")?;
        let mut rows = query.query([self.totals.filed])?;
        while let Some(row) = rows.next()? {
            for (column, all) in [(0, &mut sessions), (2, &mut agents)] {
                let (name, changes) = (row.get_ref(column)?.as_str()?, row.get_ref(column + 1)?.as_blob()?);
                match all.get_mut(name) {
                    Some(known) => known.extend_from_slice(changes),
                    None if changes.is_empty() => {}
                    None => drop(all.insert(name.to_owned(), changes.to_vec())),
                }
            }
        }
        let sessions = sessions.into_iter().map(|(session, changes)| (subject_of(&session), changes));
        sessions.chain(agents).try_for_each(|(subject, changes)| self.add(&subject, &changes))?;
        self.totals.filed = last;
        self.set_meta("filed", last)
    }

    pub fn set_owner(&self, subject: &str, caller: &str) -> Result<()> {
        self.execute("INSERT INTO owners VALUES (?, ?)", [subject, caller]).map(drop)
    }

    /// Returns false, and keeps the subject, if it has a change after the id `last`.
    pub fn forget(&mut self, subject: &str, last: u64) -> Result<bool> {
        self.file()?;
        let is_gone = self.delete(subject, last)?;
        self.execute("DELETE FROM owners WHERE subject = ? AND ?", params![subject, is_gone]).map(|_| is_gone)
    }
}
