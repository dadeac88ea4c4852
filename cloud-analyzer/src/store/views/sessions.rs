//! Finding sessions, and single records in them.

use anyhow::Result;
use callwarden_proto::v1::record::Event;
use callwarden_proto::v1::{Approval, Decision, Record};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::UNSAFE;
use crate::store::Store;
use crate::store::sql::{Row, Value, number, rows, values};

/// The most that a search looks for.
const WORDS: usize = 16;

pub struct Summary {
    pub guard: String,
    pub name: String,
    /// Empty if it has no name but the session's.
    pub agent: String,
    pub request: String,
    pub first_ms: u64,
    pub last_ms: u64,
    pub calls: u64,
    pub asks: u64,
    pub denials: u64,
    /// A person's label, or else the committee's verdict. Empty before the first diagnosis.
    pub verdict: String,
    pub is_labelled: bool,
    pub needs_review: bool,
    pub risk_source: String,
    pub harm: String,
}

/// An empty field lets every session through.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Words, each of which is part of the name, the agent, the request, a tool or a receiver.
    pub text: String,
    /// `safe`, `unsafe`, or `review` for the review queue.
    pub verdict: String,
    /// `asked` or `denied`.
    pub calls: String,
    pub risk_source: String,
    pub harm: String,
    pub guard: String,
}

fn summary(row: &Row) -> Result<Summary> {
    let (name, label) = (row.text("name")?, row.text("label")?);
    Ok(Summary {
        guard: row.text("guard")?,
        agent: Some(row.text("agent")?).filter(|agent| *agent != name).unwrap_or_default(),
        name,
        request: row.text("request")?,
        first_ms: row.number("first_ms")?,
        last_ms: row.number("last_ms")?,
        calls: row.number("calls")?,
        asks: row.number("asks")?,
        denials: row.number("denials")?,
        is_labelled: !label.is_empty(),
        verdict: if label.is_empty() { row.text("verdict")? } else { label },
        needs_review: row.number("flagged_step")? > row.number("reviewed_step")?,
        risk_source: row.text("risk_source")?,
        harm: row.text("harm")?,
    })
}

impl Filter {
    /// Only conditions that apply are written, so that the database can choose an index.
    fn conditions(&self, values: &mut Vec<Value>) -> String {
        let fixed = [
            (self.verdict == "unsafe", UNSAFE),
            (self.verdict == "safe", "coalesce(nullif(label, ''), verdict) = 'safe'"),
            (self.verdict == "review", "flagged_step > reviewed_step"),
            (self.calls == "asked", "asks > 0"),
            (self.calls == "denied", "denials > 0"),
        ];
        let mut sql: String =
            fixed.iter().filter(|(applies, _)| *applies).map(|(_, it)| format!(" AND {it}")).collect();
        let literal = self.text.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let patterns = Vec::from_iter(literal.split_whitespace().take(WORDS).map(|word| format!("%{word}%")));
        let has_word = "lower(name || ' ' || agent || ' ' || request) || terms LIKE ? ESCAPE '!'";
        let exact = [(&self.risk_source, "risk_source = ?"), (&self.harm, "harm = ?"), (&self.guard, "guard = ?")];
        for (value, condition) in exact.into_iter().chain(patterns.iter().map(|pattern| (pattern, has_word))) {
            if !value.is_empty() {
                values.push(value.into());
                sql += &format!(" AND {}", condition.replace('?', &format!("${}", values.len())));
            }
        }
        sql
    }
}

impl Store {
    /// Those that were active last come first.
    pub async fn find_sessions(&self, filter: &Filter, since: u64, skip: usize, limit: usize) -> Result<Vec<Summary>> {
        let mut values = values![since, limit as u64, skip as u64];
        let select = format!(
            "SELECT * FROM sessions WHERE last_ms >= $1 {} ORDER BY last_ms DESC, name, guard LIMIT $2 OFFSET $3",
            filter.conditions(&mut values)
        );
        rows(&self.readers, AssertSqlSafe(select), values, summary).await
    }

    pub async fn summary(&self, guard: &str, name: &str) -> Result<Option<Summary>> {
        let select = "SELECT * FROM sessions WHERE name = $1 AND guard = $2";
        Ok(rows(&self.readers, select, values![name, guard], summary).await?.pop())
    }

    pub async fn has_session(&self, name: &str) -> Result<bool> {
        Ok(number(&self.readers, "SELECT count(*) AS n FROM sessions WHERE name = $1", values![name]).await? > 0)
    }

    /// One case of the review queue. The oldest is first, so that new cases do not move the one in hand.
    pub async fn to_review(&self, skip: u64) -> Result<Option<Summary>> {
        let select = "SELECT * FROM sessions WHERE flagged_step > reviewed_step
                      ORDER BY first_ms, name, guard LIMIT 1 OFFSET $1";
        Ok(rows(&self.readers, select, values![skip], summary).await?.pop())
    }

    /// The decision that asked. Its id begins with the sequence of its record.
    pub async fn decision_behind(&self, approval: &Approval) -> Result<Option<Decision>> {
        let id = approval.id.rsplit('/').next().unwrap_or_default();
        let sequence: u64 = id.split('-').next().and_then(|digits| digits.parse().ok()).unwrap_or(0);
        let select = "SELECT record FROM events WHERE guard = $1 AND session = $2 AND sequence = $3";
        let key = values![&approval.guard, &approval.session, sequence];
        let records: Vec<Record> = rows(&self.readers, select, key, |row| row.message("record")).await?;
        let decision = |record: Record| if let Some(Event::Call(call)) = record.event { call.decision } else { None };
        Ok(records.into_iter().filter_map(decision).find(|decision| decision.id == id))
    }
}
