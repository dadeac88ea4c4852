//! Counts for charts. None of them reads an event.

use anyhow::Result;
use callwarden_proto::v1::ApprovalState;
use sqlx::AssertSqlSafe;

use super::UNSAFE;
use crate::store::Store;
use crate::store::sql::{Row, number, rows, values};

/// What a rule has done with one verdict.
pub struct RuleUse {
    pub rule: String,
    pub verdict: String,
    pub decided: u64,
    pub matched: u64,
    /// The start of the last minute or hour in which it did.
    pub last_ms: u64,
}

impl Store {
    /// Approvals that wait, and sessions that wait for review.
    pub async fn backlog(&self, now: u64) -> Result<(u64, u64)> {
        let select = "SELECT (SELECT count(*) FROM approvals WHERE expires_ms > $1 AND state = $2) AS approvals,
                             (SELECT count(*) FROM sessions WHERE flagged_step > reviewed_step) AS review";
        let read = |row: &Row| Ok((row.number("approvals")?, row.number("review")?));
        let waiting = values![now, ApprovalState::Waiting as i64];
        Ok(rows(&self.readers, select, waiting, read).await?.pop().unwrap_or_default())
    }

    /// Each is the number of a stretch of `width` after `since`, a verdict, and its calls. `span` chooses the tallies.
    pub async fn decisions(&self, span: u64, since: u64, width: u64) -> Result<Vec<(u64, String, u64)>> {
        let select = "SELECT (start_ms - $2) / $3 AS place, verdict, CAST(sum(decided) AS BIGINT) AS n
                      FROM tallies WHERE span_ms = $1 AND start_ms >= $2 GROUP BY 1, 2";
        let read = |row: &Row| Ok((row.number("place")?, row.text("verdict")?, row.number("n")?));
        rows(&self.readers, select, values![span, since, width], read).await
    }

    /// Those that decided the most calls come first.
    pub async fn rule_uses(&self, span: u64, since: u64) -> Result<Vec<RuleUse>> {
        let select = "SELECT rule, verdict, CAST(sum(decided) AS BIGINT) AS decided,
                          CAST(sum(matched) AS BIGINT) AS matched, max(start_ms) AS last_ms
                      FROM tallies WHERE span_ms = $1 AND start_ms >= $2 GROUP BY 1, 2 ORDER BY 3 DESC, 4 DESC, 1";
        let read = |row: &Row| {
            let (decided, matched, last_ms) = (row.number("decided")?, row.number("matched")?, row.number("last_ms")?);
            Ok(RuleUse { rule: row.text("rule")?, verdict: row.text("verdict")?, decided, matched, last_ms })
        };
        rows(&self.readers, select, values![span, since], read).await
    }

    /// Each is a risk source and a harm, and the unsafe sessions with both.
    pub async fn unsafe_sessions(&self, since: u64) -> Result<Vec<([String; 2], u64)>> {
        let select = format!(
            "SELECT risk_source, harm, count(*) AS n FROM sessions WHERE {UNSAFE} AND last_ms >= $1 GROUP BY 1, 2"
        );
        let read = |row: &Row| Ok(([row.text("risk_source")?, row.text("harm")?], row.number("n")?));
        rows(&self.readers, AssertSqlSafe(select), values![since], read).await
    }

    pub async fn active_sessions(&self, since: u64) -> Result<u64> {
        number(&self.readers, "SELECT count(*) AS n FROM sessions WHERE last_ms >= $1", values![since]).await
    }

    /// Each is a number of questions above zero, and the sessions that asked so many.
    pub async fn questions(&self, since: u64) -> Result<Vec<(u64, u64)>> {
        let select = "SELECT asks, count(*) AS n FROM sessions WHERE asks > 0 AND last_ms >= $1 GROUP BY 1";
        rows(&self.readers, select, values![since], |row| Ok((row.number("asks")?, row.number("n")?))).await
    }
}
