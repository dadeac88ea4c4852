//! Proposed rules and norms, and the held flows that norms are suggested from.

use anyhow::Result;
use callwarden_engine::HeldFlow;
use callwarden_proto::v1::Impact;
use prost::Message;
use sqlx::AnyConnection;

use super::Store;
use super::counters::add;
use super::sql::{Row, number, rows, run, values};
use crate::fleet::{Draft, Fate, Kind};

/// With this many waiting, no more are made. Planted text could otherwise fill the list without end.
pub const WAITING: i64 = 200;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Waiting,
    Canary,
    Live,
    Rejected,
    RolledBack,
    Expired,
}

#[derive(Clone)]
pub struct Stored {
    pub id: u64,
    pub draft: Draft,
    pub state: State,
    /// 0 for a norm, and until a rule rolls out.
    pub expires_ms: u64,
    /// How many sessions were stored when it was last replayed.
    pub replayed_at: u64,
    pub impact: Option<Impact>,
    pub caution: String,
    /// The diagnosis that it came from.
    pub traceparent: String,
}

/// One that has expired is proposed anew. `origin` is the guard, the session and the span that it came from.
pub(super) async fn add_proposal(connection: &mut AnyConnection, draft: &Draft, origin: [&str; 3]) -> Result<()> {
    // Only for the row's lock, under which the next id and the count are sure.
    add(&mut *connection, "proposals", 1).await?;
    let insert = "INSERT INTO proposals (id, subject, kind, state, reason, body, impact, caution, guard, session, traceparent)
                  SELECT (SELECT coalesce(max(id), 0) + 1 FROM proposals), $1, $2, 'waiting', $3, $4, $5, 'it has not been replayed yet', $7, $8, $9
                  WHERE (SELECT count(*) FROM proposals WHERE state = 'waiting') < $6
                  ON CONFLICT (subject) DO UPDATE SET state = 'waiting', reason = $3, expires_ms = 0, replayed_at = 0,
                      guard = $7, session = $8, traceparent = $9 WHERE proposals.state = 'expired'";
    let (Draft { subject, kind, reason, body }, [guard, session, span]) = (draft, origin);
    let row = values![subject, kind.to_string(), reason, body.to_string(), Vec::new(), WAITING, guard, session, span];
    run(connection, insert, row).await.map(drop)
}

pub(super) async fn set_flows(
    connection: &mut AnyConnection,
    guard: &str,
    session: &str,
    flows: &[(HeldFlow, Fate)],
) -> Result<()> {
    // PostgreSQL cannot index a long key, and no norm would be proposed for one.
    for (flow, fate) in
        flows.iter().filter(|(flow, _)| flow.information.len() + flow.receiver.len() + flow.context.len() < 1_000)
    {
        let upsert = "INSERT INTO flows VALUES ($1, $2, $3, $4, $5, $6)
                      ON CONFLICT (guard, session, information, receiver, context) DO UPDATE SET fate = $6";
        let row = values![&flow.information, &flow.receiver, &flow.context, guard, session, fate.to_string()];
        run(&mut *connection, upsert, row).await?;
    }
    Ok(())
}

impl Store {
    pub async fn propose(&self, draft: &Draft) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        add_proposal(&mut transaction, draft, [""; 3]).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn proposals(&self) -> Result<Vec<Stored>> {
        let stored = |row: &Row| {
            let (subject, kind, impact) =
                (row.text("subject")?, row.text("kind")?.parse::<Kind>()?, row.message::<Impact>("impact")?);
            Ok(Stored {
                id: row.number("id")?,
                draft: Draft { subject, kind, reason: row.text("reason")?, body: row.json("body")? },
                state: row.text("state")?.parse()?,
                expires_ms: row.number("expires_ms")?,
                replayed_at: row.number("replayed_at")?,
                impact: (impact != Impact::default()).then_some(impact),
                caution: row.text("caution")?,
                traceparent: row.text("traceparent")?,
            })
        };
        rows(&self.readers, "SELECT * FROM proposals ORDER BY id", values![], stored).await
    }

    pub async fn set_state(&self, proposal: &Stored, state: State) -> Result<()> {
        let row = values![proposal.id, state.to_string(), proposal.expires_ms];
        run(&self.writer, "UPDATE proposals SET state = $2, expires_ms = $3 WHERE id = $1", row).await.map(drop)
    }

    pub async fn set_impact(&self, proposal: &Stored) -> Result<()> {
        let impact = proposal.impact.as_ref().map(Message::encode_to_vec).unwrap_or_default();
        let update = "UPDATE proposals SET replayed_at = $2, impact = $3, caution = $4 WHERE id = $1";
        run(&self.writer, update, values![proposal.id, proposal.replayed_at, impact, &proposal.caution]).await.map(drop)
    }

    pub async fn session_count(&self) -> Result<u64> {
        number(&self.readers, "SELECT count(*) AS n FROM sessions", values![]).await
    }

    /// Information, receiver, context, and in how many sessions, of the flows that met `fate` in `least`
    /// sessions or more, and were never rejected or part of a hijack.
    pub async fn flows_that_were(&self, fate: Fate, least: i64) -> Result<Vec<(String, String, String, u64)>> {
        let select = "SELECT information, receiver, context, count(*) FILTER (WHERE fate = $1) AS n
                      FROM flows GROUP BY information, receiver, context
                      HAVING count(*) FILTER (WHERE fate = $1) >= $2 AND count(*) FILTER (WHERE fate = 'suspect') = 0";
        let flow =
            |row: &Row| Ok((row.text("information")?, row.text("receiver")?, row.text("context")?, row.number("n")?));
        rows(&self.readers, select, values![fate.to_string(), least], flow).await
    }
}
