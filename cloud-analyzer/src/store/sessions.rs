//! Reading sessions: their records, their diagnoses, and the totals.

use anyhow::Result;
use callwarden_proto::v1::{AnalyzerStatus, ListDiagnosesRequest, Record, SessionDiagnosis};
use prost::Message;
use sqlx::{query_as, query_scalar};

use super::Store;

impl Store {
    pub async fn records(&self, guard: &str, session: &str) -> Result<Vec<Record>> {
        let select =
            query_scalar("SELECT record FROM events WHERE guard = $1 AND session = $2 ORDER BY epoch, sequence");
        let rows: Vec<Vec<u8>> = select.bind(guard).bind(session).fetch_all(&self.readers).await?;
        Ok(rows.iter().map(|bytes| Record::decode(bytes.as_slice())).collect::<Result<_, _>>()?)
    }

    /// The latest ones, oldest first.
    pub async fn diagnoses(&self, request: &ListDiagnosesRequest) -> Result<Vec<SessionDiagnosis>> {
        let select = "SELECT guard, name, diagnosis FROM sessions WHERE verdict <> '' AND $1 IN ('', name) AND $2 IN ('', verdict)
                      ORDER BY diagnosed_ms DESC LIMIT $3";
        let select = query_as(select).bind(&request.session).bind(&request.verdict).bind(i64::from(request.limit));
        let rows = select.fetch_all(&self.readers).await?.into_iter().rev();
        Ok(rows.map(|(guard, session, diagnosis_json)| SessionDiagnosis { guard, session, diagnosis_json }).collect())
    }

    pub async fn totals(&self) -> Result<AnalyzerStatus> {
        let select =
            "SELECT count(*), CAST(coalesce(sum(calls), 0) AS BIGINT), count(*) FILTER (WHERE judged = revision),
                          count(*) FILTER (WHERE verdict = 'unsafe'), count(*) FILTER (WHERE verdict = 'review'),
                          (SELECT CAST(coalesce(sum(last_sequence - first_sequence + 1), 0) AS BIGINT) FROM gaps)
                      FROM sessions";
        let totals: (i64, i64, i64, i64, i64, i64) = query_as(select).fetch_one(&self.readers).await?;
        let [sessions, calls, diagnosed, unsafe_sessions, review, shed] =
            <[i64; 6]>::from(totals).map(i64::unsigned_abs);
        Ok(AnalyzerStatus { sessions, calls, diagnosed, unsafe_sessions, review, shed, ..AnalyzerStatus::default() })
    }
}
