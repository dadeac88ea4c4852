//! The list of asks that people see. Whether a call is approved is in its session's state.

use anyhow::Result;
use callwarden_engine::{Answer, Asked, Key};
use callwarden_proto::v1::list_approvals_request::Filter;
use callwarden_proto::v1::{Approval, ApprovalState, Call};
use rusqlite::{OptionalExtension, Row, params};

use super::{Batch, Store, lock};

const WAITING: i32 = ApprovalState::Waiting as i32;
const EXPIRED: i32 = ApprovalState::Expired as i32;
const LISTED: u32 = 1_000;

/// SQLite's integers are signed.
fn time(millis: u64) -> i64 {
    millis.try_into().unwrap_or(i64::MAX)
}

fn approval(row: &Row, now: u64) -> rusqlite::Result<(Approval, Key)> {
    let (state, expires_ms): (i32, u64) = (row.get("state")?, row.get("expires_ms")?);
    let approval = Approval {
        id: row.get("id")?,
        session: row.get("session")?,
        tool: row.get("tool")?,
        arguments_json: row.get("arguments")?,
        question: row.get("question")?,
        expires_ms,
        state: if state == WAITING && expires_ms <= now { EXPIRED } else { state },
        grant_until_ms: row.get("grant_until_ms")?,
        grant_agent: row.get("grant_agent")?,
        ..Approval::default()
    };
    Ok((approval, Key(row.get::<_, i64>("question_key")?.cast_unsigned())))
}

impl Store {
    pub fn approval(&self, id: &str, now: u64) -> Result<Option<(Approval, Key)>> {
        Ok(lock(&self.reader)
            .query_row("SELECT * FROM approvals WHERE id = ?", [id], |row| approval(row, now))
            .optional()?)
    }

    /// The latest ones, oldest first.
    pub fn approvals(&self, filter: Filter, now: u64) -> Result<Vec<Approval>> {
        let condition = match filter {
            Filter::Waiting => format!("state = {WAITING} AND expires_ms > ?1"),
            Filter::Grants => "grant_until_ms > ?1".to_owned(),
            Filter::All => "?1 > 0".to_owned(),
        };
        let reader = lock(&self.reader);
        let mut query =
            reader.prepare(&format!("SELECT * FROM approvals WHERE {condition} ORDER BY rowid DESC LIMIT {LISTED}"))?;
        let mut approvals = query.query_map([now], |row| Ok(approval(row, now)?.0))?.collect::<Result<Vec<_>, _>>()?;
        approvals.reverse();
        Ok(approvals)
    }
}

impl Batch<'_> {
    /// Returns the approval's id, which is that of the decision that first put this question; and the id of an
    /// earlier approval that this one replaces, if any.
    pub fn ask(&self, session: &str, asked: Asked, call: &Call, question: &str) -> Result<(String, String)> {
        let (key, expires) = (asked.question.0.cast_signed(), time(asked.expires));
        let same = "SELECT id FROM approvals WHERE session = ? AND question_key = ? AND expires_ms = ? AND state = ?";
        let mut query = self.connection.prepare_cached(same)?;
        if let Some(id) = query.query_row(params![session, key, expires, WAITING], |row| row.get(0)).optional()? {
            return Ok((id, String::new()));
        }
        let replaced = self.close(session, asked.question, ApprovalState::Expired)?;
        let id = self.next_id();
        self.execute(
            "INSERT INTO approvals (id, session, question_key, expires_ms, state, tool, question, arguments)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![id, session, key, expires, WAITING, call.tool, question, call.arguments_json],
        )?;
        Ok((id, replaced))
    }

    /// Takes a waiting question off the list, with no answer from an operator. Returns its id, if there was one.
    pub fn close(&self, session: &str, question: Key, state: ApprovalState) -> Result<String> {
        let sql = "UPDATE approvals SET state = ? WHERE session = ? AND question_key = ? AND state = ? RETURNING id";
        let values = params![state as i32, session, question.0.cast_signed(), WAITING];
        Ok(self.connection.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?.unwrap_or_default())
    }

    /// Returns false if the approval was not waiting.
    pub fn answer(&self, answer: &Answer, now: u64) -> Result<bool> {
        let state = if answer.approved { ApprovalState::Approved } else { ApprovalState::Rejected };
        let (until, agent) = answer.grant.map_or((0, false), |grant| (time(grant.until), grant.agent));
        let sql = "UPDATE approvals SET state = ?, grant_until_ms = ?, grant_agent = ? WHERE id = ? AND state = ? AND expires_ms > ?";
        Ok(self.execute(sql, params![state as i32, until, agent, answer.approval, WAITING, now])? > 0)
    }

    pub fn revoke(&self, id: &str) -> Result<()> {
        self.execute("UPDATE approvals SET grant_until_ms = 0 WHERE id = ?", [id]).map(drop)
    }

    /// Keeps those whose grant is in force, and so can still be revoked.
    pub fn forget_approvals(&self, before: u64, now: u64) -> Result<()> {
        let sql = "DELETE FROM approvals WHERE expires_ms < ? AND (grant_until_ms < ? OR (NOT grant_agent AND 'session:' || session NOT IN (SELECT subject FROM owners)))";
        self.execute(sql, [before, now]).map(drop)
    }
}
