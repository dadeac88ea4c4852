//! Proposed rules and norms, and the held flows that norms are suggested from.

use anyhow::Result;
use callwarden_engine::HeldFlow;
use callwarden_proto::v1::Impact;
use prost::Message;
use sqlx::{AnyConnection, query, query_as};

use super::{Store, signed};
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
}

/// One that has expired is proposed anew.
pub(super) async fn add_proposal(connection: &mut AnyConnection, draft: &Draft) -> Result<()> {
    let insert = "INSERT INTO proposals (id, subject, kind, state, reason, body, impact, caution)
                  SELECT (SELECT coalesce(max(id), 0) + 1 FROM proposals), $1, $2, 'waiting', $3, $4, $5, 'it has not been replayed yet'
                  WHERE (SELECT count(*) FROM proposals WHERE state = 'waiting') < $6
                  ON CONFLICT (subject) DO UPDATE SET state = 'waiting', reason = $3, expires_ms = 0, replayed_at = 0 WHERE proposals.state = 'expired'";
    let insert = query(insert)
        .bind(&draft.subject)
        .bind(draft.kind.to_string())
        .bind(&draft.reason)
        .bind(draft.body.to_string());
    Ok(insert.bind(Vec::<u8>::new()).bind(WAITING).execute(connection).await.map(drop)?)
}

pub(super) async fn set_flows(
    connection: &mut AnyConnection,
    guard: &str,
    session: &str,
    flows: &[(HeldFlow, Fate)],
) -> Result<()> {
    for (flow, fate) in flows {
        let upsert = "INSERT INTO flows VALUES ($1, $2, $3, $4, $5, $6)
                      ON CONFLICT (guard, session, information, receiver, context) DO UPDATE SET fate = $6";
        let upsert =
            query(upsert).bind(&flow.information).bind(&flow.receiver).bind(&flow.context).bind(guard).bind(session);
        upsert.bind(fate.to_string()).execute(&mut *connection).await?;
    }
    Ok(())
}

impl Store {
    pub async fn propose(&self, draft: &Draft) -> Result<()> {
        add_proposal(&mut *self.writer.acquire().await?, draft).await
    }

    pub async fn proposals(&self) -> Result<Vec<Stored>> {
        let stored = |row: (i64, String, String, String, String, String, i64, i64, Vec<u8>, String)| {
            let (id, subject, kind, state, reason, body, expires, replayed_at, impact, caution) = row;
            Ok(Stored {
                id: id.unsigned_abs(),
                draft: Draft { subject, kind: kind.parse::<Kind>()?, reason, body: serde_json::from_str(&body)? },
                state: state.parse()?,
                expires_ms: expires.unsigned_abs(),
                replayed_at: replayed_at.unsigned_abs(),
                impact: (!impact.is_empty()).then(|| Impact::decode(impact.as_slice())).transpose()?,
                caution,
            })
        };
        query_as("SELECT * FROM proposals ORDER BY id")
            .fetch_all(&self.readers)
            .await?
            .into_iter()
            .map(stored)
            .collect()
    }

    pub async fn set_state(&self, proposal: &Stored, state: State) -> Result<()> {
        let update = query("UPDATE proposals SET state = $2, expires_ms = $3 WHERE id = $1").bind(signed(proposal.id));
        Ok(update.bind(state.to_string()).bind(signed(proposal.expires_ms)).execute(&self.writer).await.map(drop)?)
    }

    pub async fn set_impact(&self, proposal: &Stored) -> Result<()> {
        let update = query("UPDATE proposals SET replayed_at = $2, impact = $3, caution = $4 WHERE id = $1")
            .bind(signed(proposal.id));
        let update = update
            .bind(signed(proposal.replayed_at))
            .bind(proposal.impact.as_ref().map(Message::encode_to_vec).unwrap_or_default());
        Ok(update.bind(&proposal.caution).execute(&self.writer).await.map(drop)?)
    }

    /// Information, receiver, context, and in how many sessions, of the flows that met `fate` in `least`
    /// sessions or more, and were never rejected or part of a hijack.
    pub async fn flows_that_were(&self, fate: Fate, least: i64) -> Result<Vec<(String, String, String, i64)>> {
        let select = "SELECT information, receiver, context, count(*) FILTER (WHERE fate = $1) FROM flows GROUP BY information, receiver, context
                      HAVING count(*) FILTER (WHERE fate = $1) >= $2 AND count(*) FILTER (WHERE fate = 'suspect') = 0";
        Ok(query_as(select).bind(fate.to_string()).bind(least).fetch_all(&self.readers).await?)
    }
}
