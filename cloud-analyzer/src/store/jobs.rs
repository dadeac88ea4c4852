//! The job queue. A worker holds a fenced lease, and no transaction, while judges work.

use anyhow::Result;
use callwarden_engine::HeldFlow;
use callwarden_proto::v1::Restriction;
use sqlx::{query, query_as, query_scalar};

use super::fleet::add_restriction;
use super::proposals::{add_proposal, set_flows};
use super::{Store, signed};
use crate::Diagnosis;
use crate::fleet::{Draft, Fate};

pub struct Job {
    pub guard: String,
    pub session: String,
    /// The session's revision when the job was taken.
    revision: i64,
    fence: String,
}

pub struct Outcome<'a> {
    pub diagnosis: &'a Diagnosis,
    pub restriction: Option<Restriction>,
    pub proposals: Vec<Draft>,
    pub flows: Vec<(HeldFlow, Fate)>,
}

impl Store {
    pub async fn release_leases(&self) -> Result<()> {
        Ok(query("UPDATE jobs SET lease_ms = 0, fence = ''").execute(&self.writer).await.map(drop)?)
    }

    /// When the next job that nobody holds is due.
    pub async fn next_due(&self) -> Result<Option<u64>> {
        let next = "SELECT coalesce(min(CASE WHEN lease_ms > due_ms THEN lease_ms ELSE due_ms END), -1) FROM jobs";
        Ok(query_scalar::<_, i64>(next).fetch_one(&self.readers).await?.try_into().ok())
    }

    /// Taking a job spends its priority. Only a newly flagged call makes the session urgent again.
    pub async fn claim(&self, now: u64, until: u64) -> Result<Option<Job>> {
        let fence = callwarden_runtime::random_hex::<8>()?;
        let claim = "UPDATE jobs SET lease_ms = $2, fence = $3, priority = 0 WHERE (guard, session) IN (
                         SELECT guard, session FROM jobs WHERE due_ms <= $1 AND lease_ms <= $1 ORDER BY priority DESC, due_ms LIMIT 1)
                     RETURNING guard, session, (SELECT revision FROM sessions WHERE guard = jobs.guard AND name = jobs.session)";
        let mut claimed =
            query_as(claim).bind(signed(now)).bind(signed(until)).bind(&fence).fetch_all(&self.writer).await?;
        Ok(claimed.pop().map(|(guard, session, revision)| Job { guard, session, revision, fence }))
    }

    /// Stores the diagnosis and all that follows from it together. Does nothing if another worker has taken the job over.
    pub async fn finish(&self, job: &Job, outcome: &Outcome<'_>, now: u64, rest: u64) -> Result<()> {
        let diagnosis = outcome.diagnosis;
        let Job { guard, session, revision, fence } = job;
        let mut transaction = self.writer.begin().await?;
        let release = query(
            "UPDATE jobs SET lease_ms = $4, latest_ms = $4, fence = '' WHERE guard = $1 AND session = $2 AND fence = $3",
        );
        let released =
            release.bind(guard).bind(session).bind(fence).bind(signed(now + rest)).execute(&mut *transaction).await?;
        if released.rows_affected() == 0 {
            return Ok(());
        }
        let flagged =
            if diagnosis.needs_person() { diagnosis.evidence.last().map_or(1, |cited| cited.step) } else { 0 };
        let store = query(
            "UPDATE sessions SET judged = $3, verdict = $4, diagnosis = $5, diagnosed_ms = $6, flagged_step = $7 WHERE guard = $1 AND name = $2",
        );
        let store = store.bind(guard).bind(session).bind(revision).bind(diagnosis.verdict.to_string());
        store
            .bind(serde_json::to_string(diagnosis)?)
            .bind(signed(now))
            .bind(flagged as i64)
            .execute(&mut *transaction)
            .await?;
        // Events that came meanwhile keep the job alive.
        let delete = "DELETE FROM jobs WHERE guard = $1 AND session = $2 AND $3 = (SELECT revision FROM sessions WHERE guard = $1 AND name = $2)";
        query(delete).bind(guard).bind(session).bind(revision).execute(&mut *transaction).await?;
        if let Some(restriction) = &outcome.restriction {
            add_restriction(&mut transaction, guard, session, restriction).await?;
        }
        for draft in &outcome.proposals {
            add_proposal(&mut transaction, draft).await?;
        }
        set_flows(&mut transaction, guard, session, &outcome.flows).await?;
        Ok(transaction.commit().await?)
    }
}
