//! Sessions: their records, their diagnoses and labels, and the totals.

use anyhow::Result;
use callwarden_proto::v1::record::Event;
use callwarden_proto::v1::{AnalyzerStatus, ListDiagnosesRequest, Record, Restriction, SessionDiagnosis};
use sqlx::AssertSqlSafe;

use super::ingest::REDELIVERED;
use super::orders::{StoredOrder, add_order};
use super::proposals::add_proposal;
use super::sql::{Row, rows, run, values};
use super::{Group, Store};
use crate::Labels;
use crate::fleet::Draft;
use crate::trajectory::History;

const ANCESTORS: usize = 16;

/// A session to replay.
pub struct Past {
    pub guard: String,
    pub name: String,
    pub labels: Group,
    /// A person's label outranks the committee.
    pub is_unsafe: bool,
}

/// What follows from a person's label.
pub struct Review {
    pub is_unsafe: bool,
    pub labels: Labels,
    pub steps: usize,
    pub restriction: Option<Restriction>,
    pub proposals: Vec<Draft>,
}

impl Store {
    async fn records(&self, guard: &str, session: &str) -> Result<Vec<Record>> {
        let select = "SELECT record FROM events WHERE guard = $1 AND session = $2 ORDER BY epoch, sequence";
        rows(&self.readers, select, values![guard, session], |row| row.message("record")).await
    }

    pub(crate) async fn history(&self, guard: &str, session: &str) -> Result<History> {
        let parent_of = |records: &[Record]| match records.first() {
            Some(Record { event: Some(Event::Setup(setup)), time_ms, .. }) if !setup.parent.is_empty() => {
                Some((setup.parent.clone(), *time_ms))
            }
            _ => None,
        };
        let records = self.records(guard, session).await?;
        let (mut ancestors, mut next) = (Vec::new(), parent_of(&records));
        while let Some((parent, started)) = next.filter(|_| ancestors.len() < ANCESTORS) {
            let mut records = self.records(guard, &parent).await?;
            records.retain(|record| record.time_ms <= started);
            next = parent_of(&records);
            ancestors.insert(0, records);
        }
        Ok(History { ancestors, records })
    }

    /// The latest ones, oldest first.
    pub async fn diagnoses(&self, request: &ListDiagnosesRequest) -> Result<Vec<SessionDiagnosis>> {
        let select = format!(
            "SELECT latest.guard, name, label, diagnosis FROM (
                 SELECT guard, name, label, diagnosed_ms FROM sessions
                 WHERE {} AND verdict <> '' AND $2 IN ('', verdict) AND ($4 = 0 OR flagged_step > reviewed_step)
                 ORDER BY diagnosed_ms DESC LIMIT $3) AS latest
             JOIN diagnoses ON diagnoses.guard = latest.guard AND session = name ORDER BY diagnosed_ms",
            if request.session.is_empty() { "$1 = ''" } else { "name = $1" }
        );
        let stored = |row: &Row| {
            let (guard, session, label) = (row.text("guard")?, row.text("name")?, row.text("label")?);
            Ok(SessionDiagnosis { guard, session, diagnosis_json: row.text("diagnosis")?, label })
        };
        let filter = values![&request.session, &request.verdict, request.limit, request.needs_review];
        rows(&self.readers, AssertSqlSafe(select), filter, stored).await
    }

    /// The guards that have a session of this name.
    pub async fn guards_with(&self, session: &str) -> Result<Vec<String>> {
        rows(&self.readers, "SELECT guard FROM sessions WHERE name = $1", values![session], |row| row.text("guard"))
            .await
    }

    pub async fn latest_sessions(&self, limit: u32) -> Result<Vec<Past>> {
        let select =
            "SELECT guard, name, coalesce(nullif(label, ''), verdict) AS verdict, coalesce(labels, '{}') AS labels
                      FROM sessions LEFT JOIN guards ON id = guard ORDER BY diagnosed_ms DESC LIMIT $1";
        let past = |row: &Row| {
            let (guard, name, labels) = (row.text("guard")?, row.text("name")?, row.json("labels")?);
            Ok(Past { guard, name, labels, is_unsafe: row.text("verdict")? == "unsafe" })
        };
        rows(&self.readers, select, values![limit], past).await
    }

    pub async fn mark_reviewed(&self, stored: &SessionDiagnosis, review: Review, now: u64) -> Result<()> {
        let (SessionDiagnosis { guard, session, .. }, is_unsafe, labels) = (stored, review.is_unsafe, &review.labels);
        let mut transaction = self.writer.begin().await?;
        let [risk, harm] = [&labels.risk_source, &labels.harm].map(|label| label.clone().unwrap_or_default());
        let update = "UPDATE sessions SET label = $3, reviewed_step = $4, risk_source = $5, harm = $6 WHERE guard = $1 AND name = $2";
        let label = if is_unsafe { "unsafe" } else { "safe" };
        run(&mut *transaction, update, values![guard, session, label, review.steps as u64, risk, harm]).await?;
        if let Some(restriction) = review.restriction {
            add_order(&mut transaction, StoredOrder::restriction(guard, session, restriction, ""), now).await?;
        }
        for draft in &review.proposals {
            add_proposal(&mut transaction, draft, [guard, session, ""]).await?;
        }
        // The label changes what a replay counts as disturbed, and a safe session is no ground for a rule.
        let reconsider = "UPDATE proposals SET replayed_at = 0, state = CASE WHEN guard = $1 AND session = $2 AND $3 = 0 THEN 'expired' ELSE state END
                          WHERE state = 'waiting'";
        run(&mut *transaction, reconsider, values![guard, session, is_unsafe]).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn totals(&self) -> Result<AnalyzerStatus> {
        let select = "SELECT count(*) AS sessions, CAST(coalesce(sum(calls), 0) AS BIGINT) AS calls,
                          count(*) FILTER (WHERE judged = revision) AS diagnosed,
                          count(*) FILTER (WHERE coalesce(nullif(label, ''), verdict) = 'unsafe') AS unsafe,
                          count(*) FILTER (WHERE flagged_step > reviewed_step) AS review,
                          (SELECT CAST(coalesce(sum(last_sequence - first_sequence + 1), 0) AS BIGINT) FROM gaps) AS shed,
                          (SELECT count(*) FROM proposals WHERE state = 'waiting') AS proposals,
                          coalesce((SELECT value FROM counters WHERE name = $1), 0) AS redelivered
                      FROM sessions";
        let totals = |row: &Row| {
            Ok(AnalyzerStatus {
                sessions: row.number("sessions")?,
                calls: row.number("calls")?,
                diagnosed: row.number("diagnosed")?,
                unsafe_sessions: row.number("unsafe")?,
                review: row.number("review")?,
                shed: row.number("shed")?,
                proposals: row.number("proposals")?,
                redelivered: row.number("redelivered")?,
                ..AnalyzerStatus::default()
            })
        };
        Ok(rows(&self.readers, select, values![REDELIVERED], totals).await?.pop().unwrap_or_default())
    }
}
