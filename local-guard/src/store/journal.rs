//! The stored changes of sessions and agents.

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::{Batch, Store, lock};

/// Encoded changes of one subject.
pub struct Entry {
    pub changes: Vec<u8>,
    /// They begin with a snapshot, so that all before them can go.
    pub supersedes: bool,
}

impl Store {
    /// The subject's owner and its changes, in order.
    pub fn journal(&self, subject: &str) -> Result<(Option<String>, Vec<Vec<u8>>)> {
        let loader = lock(&self.loader);
        let mut owners = loader.prepare_cached("SELECT caller FROM owners WHERE subject = ?")?;
        let mut changes = loader.prepare_cached("SELECT changes FROM journal WHERE subject = ? ORDER BY id")?;
        let owner = owners.query_row([subject], |row| row.get(0)).optional()?;
        Ok((owner, changes.query_map([subject], |row| row.get(0))?.collect::<Result<_, _>>()?))
    }

    /// Owned subjects, which are sessions, with no change since `before`.
    pub fn idle_sessions(&self, before: u64) -> Result<Vec<String>> {
        let reader = lock(&self.reader);
        let mut query = reader.prepare(
            "SELECT subject FROM owners
             WHERE (SELECT time_ms FROM journal WHERE subject = owners.subject ORDER BY id DESC LIMIT 1) < ?",
        )?;
        Ok(query.query_map([before], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

impl Batch<'_> {
    pub fn journal(&self, subject: &str, time: u64, entry: &Entry) -> Result<()> {
        if entry.supersedes {
            self.execute("DELETE FROM journal WHERE subject = ?", [subject])?;
        }
        self.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?)", params![subject, time, entry.changes]).map(drop)
    }

    pub fn set_owner(&self, subject: &str, caller: &str) -> Result<()> {
        self.execute("INSERT INTO owners VALUES (?, ?)", [subject, caller]).map(drop)
    }

    /// Returns false, and keeps the subject, if it has changed since `before`.
    pub fn forget(&self, subject: &str, before: u64) -> Result<bool> {
        let sql = "DELETE FROM owners WHERE subject = ?1 AND NOT EXISTS (SELECT 1 FROM journal WHERE subject = ?1 AND time_ms >= ?2)";
        Ok(self.execute(sql, params![subject, before])? > 0
            && self.execute("DELETE FROM journal WHERE subject = ?", [subject])? > 0)
    }
}
