//! One transaction stores a batch, moves its cursors and queues its jobs.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use callwarden_proto::v1::record::Event;
use callwarden_proto::v1::{CheckedCall, Entry, IngestResponse, Record, Verdict};
use prost::Message;
use sqlx::query;

use super::{Store, signed};

/// A session that never falls quiet is still diagnosed after this many times the settling time.
const PATIENCE: u64 = 30;

#[derive(Default)]
struct Growth {
    calls: i64,
    revisions: i64,
    is_urgent: bool,
}

impl Growth {
    fn add(&mut self, record: &Record) {
        // What the analyzer itself caused is no reason to judge the session again.
        self.revisions +=
            i64::from(!matches!(record.event, Some(Event::Restriction(_) | Event::Lift(_) | Event::Revocation(_))));
        if let Some(Event::Call(call)) = &record.event {
            self.calls += 1;
            let is_flagged = |made: &callwarden_proto::v1::Decision| {
                made.full_audit || made.verdict() != Verdict::Allow || made.observed != 0
            };
            self.is_urgent |= call.decision.as_ref().is_some_and(is_flagged);
        }
    }
}

/// Counts calls, and denials and rejections, by policy version.
fn tally(outcomes: &mut BTreeMap<Option<u64>, (i64, i64)>, record: &Record) {
    match &record.event {
        Some(Event::Call(CheckedCall { decision: Some(decision), .. })) => {
            let (calls, refused) = outcomes.entry(Some(decision.policy_version)).or_default();
            *calls += 1;
            // The rejection itself is counted.
            *refused +=
                i64::from(decision.verdict() == Verdict::Deny && decision.rule != callwarden_engine::rule::REJECTED);
        }
        Some(Event::Answer(answer)) if !answer.approved => outcomes.entry(None).or_default().1 += 1,
        _ => {}
    }
}

impl Store {
    pub async fn ingest(&self, guard: &str, entries: Vec<Entry>, now: u64, settle: Duration) -> Result<IngestResponse> {
        let mut transaction = self.writer.begin().await?;
        let mut response = IngestResponse::default();
        let (mut cursors, mut sessions) = (BTreeMap::<i64, i64>::new(), BTreeMap::<String, Growth>::new());
        let mut outcomes = BTreeMap::new();
        for Entry { epoch, sequence, record: bytes } in entries {
            let (epoch, sequence) = (signed(epoch), signed(sequence));
            let cursor = match cursors.get(&epoch) {
                Some(cursor) => *cursor,
                None => {
                    let stored = sqlx::query_scalar("SELECT sequence FROM cursors WHERE guard = $1 AND epoch = $2");
                    stored.bind(guard).bind(epoch).fetch_optional(&mut *transaction).await?.unwrap_or(0)
                }
            };
            cursors.insert(epoch, cursor.max(sequence));
            if sequence <= cursor {
                response.duplicates += 1;
                continue;
            }
            let mut record = Record::decode(bytes.as_slice()).unwrap_or_default();
            tally(&mut outcomes, &record);
            match &record.event {
                Some(Event::Gap(gap)) => {
                    for span in &gap.spans {
                        let insert =
                            query("INSERT INTO gaps VALUES ($1, $2, $3, $4)").bind(guard).bind(signed(span.epoch));
                        insert.bind(signed(span.first)).bind(signed(span.last)).execute(&mut *transaction).await?;
                    }
                }
                Some(_) if !record.session.is_empty() => {
                    sessions.entry(record.session.clone()).or_default().add(&record)
                }
                _ => (response.refused, record.session) = (response.refused + 1, String::new()),
            }
            let insert = query("INSERT INTO events VALUES ($1, $2, $3, $4, $5)").bind(guard).bind(epoch).bind(sequence);
            insert.bind(record.session).bind(bytes).execute(&mut *transaction).await?;
        }

        for (epoch, sequence) in cursors {
            let upsert =
                "INSERT INTO cursors VALUES ($1, $2, $3) ON CONFLICT (guard, epoch) DO UPDATE SET sequence = $3";
            query(upsert).bind(guard).bind(epoch).bind(sequence).execute(&mut *transaction).await?;
        }
        for (version, (calls, refused)) in outcomes {
            // A rejection does not say which policy asked, so it counts for the one that the guard holds.
            let upsert = "INSERT INTO outcomes VALUES (CASE WHEN $1 < 0 THEN coalesce((SELECT policy_version FROM guards WHERE id = $4), 0) ELSE $1 END, $2, $3)
                          ON CONFLICT (version) DO UPDATE SET calls = outcomes.calls + $2, refused = outcomes.refused + $3";
            query(upsert)
                .bind(version.map_or(-1, signed))
                .bind(calls)
                .bind(refused)
                .bind(guard)
                .execute(&mut *transaction)
                .await?;
        }
        let settle = settle.as_millis() as u64;
        for (session, Growth { calls, revisions, is_urgent }) in
            sessions.into_iter().filter(|(_, growth)| growth.revisions > 0)
        {
            let grow =
                "INSERT INTO sessions (guard, name, calls, revision) VALUES ($1, $2, $3, $4) ON CONFLICT (guard, name)
                        DO UPDATE SET calls = sessions.calls + $3, revision = sessions.revision + $4";
            query(grow).bind(guard).bind(&session).bind(calls).bind(revisions).execute(&mut *transaction).await?;
            let queue = "INSERT INTO jobs (guard, session, priority, due_ms, latest_ms) VALUES ($1, $2, $3, $4, $5)
                         ON CONFLICT (guard, session) DO UPDATE SET
                             priority = CASE WHEN jobs.priority > $3 THEN jobs.priority ELSE $3 END,
                             due_ms = CASE WHEN jobs.priority > 0 OR $4 > jobs.latest_ms THEN jobs.due_ms ELSE $4 END";
            let (due, latest) = (
                if is_urgent { now } else { now.saturating_add(settle) },
                now.saturating_add(settle.saturating_mul(PATIENCE)),
            );
            let queue = query(queue).bind(guard).bind(&session).bind(i64::from(is_urgent));
            queue.bind(signed(due)).bind(signed(latest)).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(response)
    }
}
