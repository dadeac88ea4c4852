//! The fleet's asks, as its guards' records tell of them. Only a guard can settle one.

use anyhow::Result;
use callwarden_engine::ASK_ADVICE;
use callwarden_proto::v1::list_approvals_request::Filter;
use callwarden_proto::v1::record::Event;
use callwarden_proto::v1::{Answer, Approval, ApprovalState, CheckedCall, Record};
use sqlx::AnyConnection;

use super::Store;
use super::sql::{Row, Value, insert, rows, run, values};

const WAITING: i64 = ApprovalState::Waiting as i64;

/// What a batch of records does to the list.
#[derive(Default)]
pub(super) struct Updates {
    asked: Vec<Vec<Value>>,
    settled: Vec<Vec<Value>>,
}

impl Updates {
    /// Returns whether the record puts a new question.
    pub fn add(&mut self, guard: &str, record: &Record) -> bool {
        let mut settle = |id: &str, state: ApprovalState, until: u64, agent: bool| {
            self.settled.push(values![guard, id, state as i64, &record.author, until, agent]);
        };
        match &record.event {
            Some(Event::Answer(Answer { approval_id, approved, grant_until_ms, grant_agent, .. })) => {
                let state = if *approved { ApprovalState::Approved } else { ApprovalState::Rejected };
                settle(approval_id, state, *grant_until_ms, *grant_agent);
            }
            Some(Event::Revocation(ended)) => settle(&ended.approval_id, ApprovalState::Approved, 0, false),
            _ if record.closed_approval.is_empty() => {}
            Some(Event::Result(_)) => settle(&record.closed_approval, ApprovalState::AtHost, 0, false),
            _ => settle(&record.closed_approval, ApprovalState::Expired, 0, false),
        }
        let Some(Event::Call(CheckedCall { call: Some(call), decision: Some(made), expires_ms, .. })) = &record.event
        else {
            return false;
        };
        let is_new = (1..=64).contains(&made.id.len()) && made.approval_id == made.id;
        if is_new {
            let question = made.reason.trim_end_matches(ASK_ADVICE).trim_end();
            let (session, arguments) = (&record.session, &call.arguments_json);
            self.asked.push(values![
                guard,
                &made.id,
                session,
                &call.tool,
                arguments,
                question,
                *expires_ms,
                WAITING,
                1_i64
            ]);
        }
        is_new
    }

    pub async fn store(self, connection: &mut AnyConnection) -> Result<()> {
        let into = "approvals (guard, id, session, tool, arguments, question, expires_ms, state, announce_ms)";
        insert(connection, into, self.asked, "ON CONFLICT (id, guard) DO NOTHING").await?;
        for row in self.settled {
            let update = "UPDATE approvals SET state = $3, grant_until_ms = $5, grant_agent = $6,
                              answered_by = CASE WHEN $4 = '' THEN answered_by ELSE $4 END WHERE guard = $1 AND id = $2";
            run(&mut *connection, update, row).await?;
        }
        Ok(())
    }
}

fn approval(row: &Row, now: u64) -> Result<Approval> {
    let (guard, state, expires_ms) = (row.text("guard")?, row.number("state")? as i32, row.number("expires_ms")?);
    Ok(Approval {
        id: format!("{guard}/{}", row.text("id")?),
        guard,
        session: row.text("session")?,
        tool: row.text("tool")?,
        arguments_json: row.text("arguments")?,
        question: row.text("question")?,
        expires_ms,
        state: if i64::from(state) == WAITING && expires_ms <= now { ApprovalState::Expired.into() } else { state },
        grant_until_ms: row.number("grant_until_ms")?,
        grant_agent: row.number("grant_agent")? != 0,
        answered_by: row.text("answered_by")?,
    })
}

impl Store {
    /// The latest ones, oldest first.
    pub async fn approvals(&self, filter: Filter, now: u64) -> Result<Vec<Approval>> {
        let select = match filter {
            Filter::Waiting => {
                "SELECT * FROM approvals WHERE expires_ms > $1 AND state = $2 ORDER BY expires_ms DESC LIMIT 1000"
            }
            Filter::Grants => {
                "SELECT * FROM approvals WHERE grant_until_ms > $1 AND state <> $2 ORDER BY expires_ms DESC LIMIT 1000"
            }
            Filter::All => "SELECT * FROM approvals WHERE $1 > $2 ORDER BY expires_ms DESC LIMIT 1000",
        };
        let latest = rows(&self.readers, select, values![now, WAITING], |row| approval(row, now)).await?;
        Ok(latest.into_iter().rev().collect())
    }

    /// `id` is GUARD/ID, or the id that the agent was told, which several guards may have.
    pub async fn approvals_named(&self, id: &str, now: u64) -> Result<Vec<Approval>> {
        let (guard, id) = id.trim().rsplit_once('/').unwrap_or(("", id.trim()));
        let select = "SELECT * FROM approvals WHERE id = $1 AND $2 IN ('', guard)";
        rows(&self.readers, select, values![id, guard], |row| approval(row, now)).await
    }

    /// Takes some that the webhook has not been told of, and keeps them from other replicas until `until`.
    pub async fn claim_announcements(&self, now: u64, until: u64) -> Result<Vec<Approval>> {
        let due = "SELECT id, guard FROM approvals WHERE expires_ms > $1 AND state = $2 AND announce_ms BETWEEN 1 AND $1 LIMIT 16";
        let mut claimed = Vec::new();
        for row in rows(&self.readers, due, values![now, WAITING], |row| {
            Ok(values![row.text("id")?, row.text("guard")?, now, until])
        })
        .await?
        {
            let claim = "UPDATE approvals SET announce_ms = $4 WHERE id = $1 AND guard = $2 AND announce_ms BETWEEN 1 AND $3 RETURNING *";
            claimed.extend(rows(&self.writer, claim, row, |row| approval(row, now)).await?);
        }
        Ok(claimed)
    }

    pub async fn mark_announced(&self, approval: &Approval) -> Result<()> {
        let row = values![approval.id.rsplit('/').next().unwrap_or_default(), &approval.guard];
        run(&self.writer, "UPDATE approvals SET announce_ms = 0 WHERE id = $1 AND guard = $2", row).await.map(drop)
    }
}
