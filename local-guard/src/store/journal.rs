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
        let owner = || {
            let loader = lock(&self.loader);
            anyhow::Ok(
                loader
                    .prepare_cached("SELECT caller FROM owners WHERE subject = ?")?
                    .query_row([subject], |row| row.get(0))
                    .optional()?,
            )
        };
        drop(self.idle_writer()?);
        let owner = owner()?;
        // A session's first event gives it an owner, and until then its changes are filed at once.
        if owner.is_some() || !subject.starts_with(SESSION) {
            self.file()?;
        }
        let loader = lock(&self.loader);
        let mut changes = loader.prepare_cached("SELECT changes FROM journal WHERE subject = ? ORDER BY id")?;
        Ok((owner, changes.query_map([subject], |row| row.get(0))?.collect::<Result<_, _>>()?))
    }

    /// Sessions with no change since `before`.
    pub fn idle_sessions(&self, before: u64) -> Result<Vec<String>> {
        self.file()?;
        let reader = lock(&self.reader);
        let mut query = reader.prepare(
            "SELECT substr(subject, ?2) FROM owners
             WHERE (SELECT time_ms FROM journal WHERE subject = owners.subject ORDER BY id DESC LIMIT 1) < ?1",
        )?;
        Ok(query.query_map(params![before, SESSION.len() + 1], |row| row.get(0))?.collect::<Result<_, _>>()?)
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
            self.execute("DELETE FROM journal WHERE subject = ?", [subject])?;
        }
        self.add(subject, &entry.changes)
    }

    fn add(&self, subject: &str, changes: &[u8]) -> Result<()> {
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

    /// Returns false, and keeps the subject, if it has changed since `before`.
    pub fn forget(&mut self, subject: &str, before: u64) -> Result<bool> {
        self.file()?;
        let sql = "DELETE FROM journal WHERE subject = ?1 AND NOT EXISTS (SELECT 1 FROM journal WHERE subject = ?1 AND time_ms >= ?2)";
        let is_gone = self.execute(sql, params![subject, before])? > 0;
        self.execute("DELETE FROM owners WHERE subject = ? AND ?", params![subject, is_gone]).map(|_| is_gone)
    }
}
