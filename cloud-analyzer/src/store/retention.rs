//! Deleting: what is past its time or over the size limit, and one session on demand.

use anyhow::Result;
use callwarden_proto::v1::order::Body;
use callwarden_runtime::millis;
use sqlx::{AnyConnection, Executor};

use super::Store;
use super::counters::{KNOWLEDGE, next};
use super::growth::{HOUR, MINUTE};
use super::orders::{StoredOrder, add_order};
use super::sql::{Row, number, rows, run, values};
use crate::settings::Retention;

/// Sessions deleted in one transaction, for which ingest may have to wait.
const AT_ONCE: usize = 32;
const DAY: u64 = 24 * HOUR;

async fn delete_parts(connection: &mut AnyConnection, guard: &str, session: &str) -> Result<()> {
    for delete in [
        "DELETE FROM jobs WHERE guard = $1 AND session = $2",
        "DELETE FROM events WHERE guard = $1 AND session = $2",
        "DELETE FROM diagnoses WHERE guard = $1 AND session = $2",
        "DELETE FROM votes WHERE guard = $1 AND session = $2",
        "DELETE FROM flows WHERE guard = $1 AND session = $2",
        "DELETE FROM approvals WHERE guard = $1 AND session = $2",
    ] {
        run(&mut *connection, delete, values![guard, session]).await?;
    }
    Ok(())
}

impl Store {
    /// Deletes some of the sessions that are due, and returns how many. One that waits for a diagnosis is not due.
    pub async fn expire_sessions(&self, limits: &Retention, now: u64) -> Result<usize> {
        let stored = "SELECT CAST(coalesce(sum(bytes), 0) AS BIGINT) AS n FROM sessions";
        let mut excess = match limits.megabytes {
            Some(cap) => number(&self.readers, stored, values![]).await?.saturating_sub(cap.saturating_mul(1 << 20)),
            None => 0,
        };
        let mut due = Vec::new();
        for (is_flagged, keep) in [(false, limits.routine), (true, limits.flagged)] {
            let oldest =
                "SELECT guard, name, bytes, diagnosed_ms FROM sessions WHERE diagnosed_ms < $1 AND judged = revision
                              AND $2 = CASE WHEN verdict IN ('unsafe', 'review') OR label <> '' THEN 1 ELSE 0 END
                          ORDER BY diagnosed_ms LIMIT 1000";
            let before = now.saturating_sub(millis(keep));
            let read = |row: &Row| {
                Ok((row.text("guard")?, row.text("name")?, row.number("bytes")?, row.number("diagnosed_ms")?))
            };
            let found =
                rows(&self.readers, oldest, values![if excess > 0 { now } else { before }, is_flagged], read).await?;
            let has_more = found.len() == 1000;
            for (guard, name, bytes, diagnosed) in found {
                if excess > 0 || diagnosed < before {
                    excess = excess.saturating_sub(bytes);
                    due.push((guard, name));
                }
            }
            // No flagged session goes for its size while a routine one is left.
            excess = if has_more { 0 } else { excess };
        }
        due.sort();
        for sessions in due.chunks(AT_ONCE) {
            let mut transaction = self.writer.begin().await?;
            for (guard, name) in sessions {
                let delete = "DELETE FROM sessions WHERE guard = $1 AND name = $2 AND judged = revision";
                if run(&mut *transaction, delete, values![guard, name]).await? > 0 {
                    delete_parts(&mut transaction, guard, name).await?;
                }
            }
            transaction.commit().await?;
        }
        Ok(due.len())
    }

    /// Deletes the small things that are past their time.
    pub async fn expire_rest(&self, limits: &Retention, now: u64) -> Result<()> {
        let longest = now.saturating_sub(millis(limits.routine.max(limits.flagged)));
        let tallies = "DELETE FROM tallies WHERE span_ms = $1 AND start_ms < $2";
        for (delete, row) in [
            (tallies, values![MINUTE, now - 2 * DAY]),
            (tallies, values![HOUR, longest.min(now - 30 * DAY)]),
            // A day's grace, during which a restriction that has just expired is not given again.
            ("DELETE FROM orders WHERE expires_ms < $1", values![now - DAY]),
            ("DELETE FROM tokens WHERE expires_ms < $1", values![now]),
            // It could not come back without joining anew.
            (
                "DELETE FROM guards WHERE expires_ms BETWEEN 1 AND $1 AND seen_ms < $1 AND revoked = 0",
                values![now - 30 * DAY],
            ),
        ] {
            run(&self.writer, delete, row).await?;
        }
        Ok(())
    }

    /// Deletes a session, its case and the proposals that it led to, and orders the guard `host` to do the same. A rule that
    /// is in force stays. Returns the order's version.
    pub async fn erase(&self, guard: &str, session: &str, host: &str, now: u64) -> Result<u64> {
        let mut transaction = self.writer.begin().await?;
        run(&mut *transaction, "DELETE FROM sessions WHERE guard = $1 AND name = $2", values![guard, session]).await?;
        delete_parts(&mut transaction, guard, session).await?;
        for delete in [
            "DELETE FROM cases WHERE id = $1 || '/' || $2",
            "DELETE FROM orders WHERE guard = $1 AND session = $2",
            // The row stays, so that its id is never used again.
            "UPDATE proposals SET subject = CAST(id AS TEXT), state = 'rejected', body = '{}', reason = 'Its session was erased.'
             WHERE guard = $1 AND session = $2 AND state NOT IN ('live', 'canary')",
        ] {
            run(&mut *transaction, delete, values![guard, session]).await?;
        }
        next(&mut *transaction, KNOWLEDGE, 0).await?;
        let order = StoredOrder::new(host, Some(Body::Erase(session.to_owned())), now + 366 * DAY);
        let version = add_order(&mut transaction, order, now).await?;
        transaction.commit().await?;
        if !self.is_shared {
            self.writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        Ok(version)
    }
}
