//! The job queue. A worker holds a fenced lease, and no transaction, while judges work.

use anyhow::Result;
use callwarden_engine::HeldFlow;
use callwarden_proto::v1::Restriction;
use sqlx::AssertSqlSafe;

use super::orders::{StoredOrder, add_order};
use super::proposals::{add_proposal, set_flows};
use super::sql::{Row, number, rows, run, values};
use super::{Group, Store};
use crate::Diagnosis;
use crate::fleet::{Draft, Fate};

pub struct Job {
    pub guard: String,
    pub session: String,
    pub labels: Group,
    /// The session's revision when the job was taken.
    revision: u64,
    fence: String,
}

pub struct Outcome<'a> {
    pub diagnosis: &'a Diagnosis,
    pub terms: String,
    pub restriction: Option<Restriction>,
    pub proposals: Vec<Draft>,
    pub flows: Vec<(HeldFlow, Fate)>,
    /// The diagnosis's span.
    pub traceparent: &'a str,
}

impl Store {
    /// Frees the jobs whose fences start with `replica`. Those of all replicas, if it is empty.
    pub async fn release_leases(&self, replica: &str) -> Result<()> {
        let release = "UPDATE jobs SET lease_ms = 0, fence = '' WHERE fence <> '' AND fence LIKE $1";
        run(&self.writer, release, values![format!("{replica}%")]).await.map(drop)
    }

    /// When the next job that nobody holds is due.
    pub async fn next_due(&self) -> Result<Option<u64>> {
        let next = "SELECT coalesce(min(CASE WHEN lease_ms > due_ms THEN lease_ms ELSE due_ms END), 0) AS n FROM jobs";
        Ok(Some(number(&self.readers, next, values![]).await?).filter(|due| *due > 0))
    }

    pub async fn queue_depth(&self) -> Result<u64> {
        number(&self.readers, "SELECT count(*) AS n FROM jobs", values![]).await
    }

    /// Taking a job spends its priority. Only a newly flagged call makes the session urgent again.
    pub async fn claim(&self, replica: &str, now: u64, until: u64) -> Result<Option<Job>> {
        let fence = format!("{replica}{}", callwarden_runtime::random_hex::<8>()?);
        let claim = format!(
            "UPDATE jobs SET lease_ms = $2, fence = $3, priority = 0 WHERE (guard, session) = (
                 SELECT guard, session FROM jobs WHERE due_ms <= $1 AND lease_ms <= $1 ORDER BY priority DESC, due_ms LIMIT 1 {})
             RETURNING guard, session, (SELECT revision FROM sessions WHERE guard = jobs.guard AND name = jobs.session) AS revision,
                 coalesce((SELECT labels FROM guards WHERE id = jobs.guard), '{{}}') AS labels",
            if self.is_shared { "FOR UPDATE SKIP LOCKED" } else { "" }
        );
        let job = |row: &Row| {
            let (guard, session, labels) = (row.text("guard")?, row.text("session")?, row.json("labels")?);
            Ok(Job { guard, session, labels, revision: row.number("revision")?, fence: fence.clone() })
        };
        Ok(rows(&self.writer, AssertSqlSafe(claim), values![now, until, &fence], job).await?.pop())
    }

    /// Stores the diagnosis and all that follows from it together. Does nothing if another worker has taken the job over.
    pub async fn finish(&self, job: &Job, outcome: &Outcome<'_>, now: u64, rest: u64) -> Result<()> {
        let (Job { guard, session, revision, fence, .. }, diagnosis) = (job, outcome.diagnosis);
        let mut transaction = self.writer.begin().await?;
        let flagged =
            if diagnosis.needs_person() { diagnosis.evidence.last().map_or(1, |cited| cited.step) } else { 0 };
        let [risk, harm] =
            [&diagnosis.labels.risk_source, &diagnosis.labels.harm].map(|label| label.clone().unwrap_or_default());
        let judge = "UPDATE sessions SET judged = $3, verdict = $4, diagnosed_ms = $5, flagged_step = $6, terms = $9,
                         risk_source = CASE WHEN label = '' THEN $7 ELSE risk_source END, harm = CASE WHEN label = '' THEN $8 ELSE harm END
                     WHERE guard = $1 AND name = $2 RETURNING revision AS n";
        let row = values![
            guard,
            session,
            *revision,
            diagnosis.verdict.to_string(),
            now,
            flagged as u64,
            risk,
            harm,
            &outcome.terms
        ];
        // Events that came meanwhile keep the job alive.
        let (release, row) = if number(&mut *transaction, judge, row).await? == *revision {
            ("DELETE FROM jobs WHERE guard = $1 AND session = $2 AND fence = $3", values![guard, session, fence])
        } else {
            let release = "UPDATE jobs SET lease_ms = $4, latest_ms = $4, fence = '' WHERE guard = $1 AND session = $2 AND fence = $3";
            (release, values![guard, session, fence, now + rest])
        };
        if run(&mut *transaction, release, row).await? == 0 {
            return Ok(());
        }
        let upsert =
            "INSERT INTO diagnoses VALUES ($1, $2, $3) ON CONFLICT (guard, session) DO UPDATE SET diagnosis = $3";
        run(&mut *transaction, upsert, values![guard, session, serde_json::to_string(diagnosis)?]).await?;
        set_flows(&mut transaction, guard, session, &outcome.flows).await?;
        if let Some(restriction) = outcome.restriction.clone() {
            add_order(
                &mut transaction,
                StoredOrder::restriction(guard, session, restriction, outcome.traceparent),
                now,
            )
            .await?;
        }
        for draft in &outcome.proposals {
            add_proposal(&mut transaction, draft, [guard, session, outcome.traceparent]).await?;
        }
        Ok(transaction.commit().await?)
    }
}
