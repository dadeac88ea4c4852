//! Sessions: their records, their diagnoses and labels, and the totals.

use anyhow::Result;
use callwarden_proto::v1::record::Event;
use callwarden_proto::v1::{AnalyzerStatus, ListDiagnosesRequest, Record, Restriction, SessionDiagnosis};
use prost::Message;
use sqlx::{query, query_as, query_scalar};

use super::Store;
use super::fleet::add_restriction;
use super::proposals::add_proposal;
use crate::fleet::Draft;
use crate::trajectory::History;

const ANCESTORS: usize = 16;

impl Store {
    async fn records(&self, guard: &str, session: &str) -> Result<Vec<Record>> {
        let select =
            query_scalar("SELECT record FROM events WHERE guard = $1 AND session = $2 ORDER BY epoch, sequence");
        let rows: Vec<Vec<u8>> = select.bind(guard).bind(session).fetch_all(&self.readers).await?;
        Ok(rows.iter().map(|bytes| Record::decode(bytes.as_slice())).collect::<Result<_, _>>()?)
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
        let select = "SELECT guard, name, diagnosis, label FROM sessions
                      WHERE verdict <> '' AND $1 IN ('', name) AND $2 IN ('', verdict) AND ($4 = 0 OR flagged_step > reviewed_step)
                      ORDER BY diagnosed_ms DESC LIMIT $3";
        let select = query_as(select).bind(&request.session).bind(&request.verdict).bind(i64::from(request.limit));
        let rows = select.bind(i64::from(request.needs_review)).fetch_all(&self.readers).await?.into_iter().rev();
        Ok(rows
            .map(|(guard, session, diagnosis_json, label)| SessionDiagnosis { guard, session, diagnosis_json, label })
            .collect())
    }

    pub async fn diagnoses_of(&self, session: &str) -> Result<Vec<SessionDiagnosis>> {
        let limit = if session.is_empty() { 0 } else { 1_000 };
        self.diagnoses(&ListDiagnosesRequest { session: session.to_owned(), limit, ..ListDiagnosesRequest::default() })
            .await
    }

    /// Guard, name, and whether it is unsafe. A person's label outranks the committee.
    pub async fn latest_sessions(&self, limit: u32) -> Result<Vec<(String, String, bool)>> {
        let select = "SELECT guard, name, coalesce(nullif(label, ''), verdict) FROM sessions ORDER BY diagnosed_ms DESC LIMIT $1";
        let rows: Vec<(String, String, String)> =
            query_as(select).bind(i64::from(limit)).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|(guard, name, verdict)| (guard, name, verdict == "unsafe")).collect())
    }

    pub async fn mark_reviewed(
        &self,
        session: &SessionDiagnosis,
        is_unsafe: bool,
        steps: usize,
        restriction: Option<&Restriction>,
        drafts: &[Draft],
    ) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        let update = query("UPDATE sessions SET label = $3, reviewed_step = $4 WHERE guard = $1 AND name = $2")
            .bind(&session.guard)
            .bind(&session.session);
        update.bind(if is_unsafe { "unsafe" } else { "safe" }).bind(steps as i64).execute(&mut *transaction).await?;
        if let Some(restriction) = restriction {
            add_restriction(&mut transaction, &session.guard, &session.session, restriction).await?;
        }
        for draft in drafts {
            add_proposal(&mut transaction, draft).await?;
        }
        // The label changes what a replay counts as disturbed.
        query("UPDATE proposals SET replayed_at = 0 WHERE state = 'waiting'").execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn totals(&self) -> Result<AnalyzerStatus> {
        let select =
            "SELECT count(*), CAST(coalesce(sum(calls), 0) AS BIGINT), count(*) FILTER (WHERE judged = revision),
                          count(*) FILTER (WHERE coalesce(nullif(label, ''), verdict) = 'unsafe'),
                          count(*) FILTER (WHERE flagged_step > reviewed_step),
                          (SELECT CAST(coalesce(sum(last_sequence - first_sequence + 1), 0) AS BIGINT) FROM gaps),
                          (SELECT count(*) FROM proposals WHERE state = 'waiting')
                      FROM sessions";
        let totals: (i64, i64, i64, i64, i64, i64, i64) = query_as(select).fetch_one(&self.readers).await?;
        let [sessions, calls, diagnosed, unsafe_sessions, review, shed, proposals] =
            <[i64; 7]>::from(totals).map(i64::unsigned_abs);
        Ok(AnalyzerStatus {
            sessions,
            calls,
            diagnosed,
            unsafe_sessions,
            review,
            shed,
            proposals,
            ..AnalyzerStatus::default()
        })
    }
}
