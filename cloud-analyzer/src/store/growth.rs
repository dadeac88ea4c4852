//! What new records add to their sessions, to the job queue and to the fleet's totals.

use std::collections::BTreeMap;

use anyhow::Result;
use callwarden_engine::{excerpt, limits, rule};
use callwarden_proto::v1::order::Body;
use callwarden_proto::v1::record::Event;
use callwarden_proto::v1::{Author, CheckedCall, Decision, Record, Spending, Usage, Verdict};
use callwarden_wire::{ALL_GUARDS, verdict_from};
use sqlx::AnyConnection;

use super::approvals::Updates;
use super::orders::{StoredOrder, add_order};
use super::sql::{insert, number, values};
use crate::trajectory::REQUEST_CHARS;

/// A session that never falls quiet is still diagnosed after this many times the settling time.
const PATIENCE: u64 = 30;
pub const MINUTE: u64 = 60_000;
pub const HOUR: u64 = 60 * MINUTE;
/// A limit with no window counts calls on other hosts for this long.
const LONGEST_WINDOW: u64 = 366 * 24 * HOUR;

#[derive(Default)]
struct Session {
    agent: String,
    request: String,
    first_ms: u64,
    last_ms: u64,
    calls: u64,
    asks: u64,
    denials: u64,
    bytes: u64,
    revisions: u64,
    is_urgent: bool,
}

#[derive(Default)]
pub(super) struct Growth<'a> {
    sessions: BTreeMap<(&'a str, String), Session>,
    /// Calls, and denials and rejections, by policy version.
    outcomes: BTreeMap<u64, (u64, u64)>,
    /// By guard. A rejection does not say which policy asked, so it counts for the one that the guard holds.
    rejections: BTreeMap<&'a str, u64>,
    /// Calls decided and findings, by minute, verdict and rule.
    pub tallies: BTreeMap<(u64, String, String), (u64, u64)>,
    approvals: Updates,
    usages: Vec<Usage>,
}

impl<'a> Growth<'a> {
    pub fn add(&mut self, guard: &'a str, record: &Record, bytes: usize, now: u64) {
        let time = record.time_ms.min(now);
        let new = || Session { first_ms: time, ..Session::default() };
        let session = self.sessions.entry((guard, record.session.clone())).or_insert_with(new);
        session.last_ms = time;
        session.bytes += bytes as u64;
        session.asks += u64::from(self.approvals.add(guard, record));
        // What the analyzer itself caused is no reason to judge the session again.
        session.revisions +=
            u64::from(!matches!(record.event, Some(Event::Restriction(_) | Event::Lift(_) | Event::Revocation(_))));
        if session.agent.is_empty() {
            session.agent = excerpt(&record.agent, limits::NAME_BYTES);
        }
        self.usages.extend(record.usage.clone().map(|usage| Usage { guard: guard.to_owned(), time_ms: time, ..usage }));
        match &record.event {
            Some(Event::Message(message)) if message.author() == Author::User && session.request.is_empty() => {
                session.request = excerpt(&message.text, REQUEST_CHARS);
            }
            Some(Event::Answer(answer)) if !answer.approved => *self.rejections.entry(guard).or_default() += 1,
            Some(Event::Call(CheckedCall { decision, .. })) => {
                session.calls += 1;
                if let Some(made) = decision {
                    session.denials += u64::from(made.verdict() == Verdict::Deny);
                    session.is_urgent |= made.full_audit || made.verdict() != Verdict::Allow || made.observed != 0;
                    self.tally(made, time);
                }
            }
            _ => {}
        }
    }

    fn tally(&mut self, made: &Decision, time: u64) {
        // A quarantine says nothing about the policy.
        if made.rule != rule::QUARANTINE {
            let (calls, refused) = self.outcomes.entry(made.policy_version).or_default();
            *calls += 1;
            // The rejection itself is counted.
            *refused += u64::from(made.verdict() == Verdict::Deny && made.rule != rule::REJECTED);
        }
        let key = |verdict, rule: &str| {
            (time - time % MINUTE, verdict_from(verdict).to_string(), excerpt(rule, 128).replace('\0', ""))
        };
        self.tallies.entry(key(made.verdict(), &made.rule)).or_default().0 += 1;
        for finding in made.findings.iter().take(16) {
            self.tallies.entry(key(finding.verdict(), &finding.rule)).or_default().1 += 1;
        }
    }

    /// A session with nothing flagged is diagnosed once it has been quiet for `settle` milliseconds.
    pub async fn store(&mut self, connection: &mut AnyConnection, now: u64, settle: u64) -> Result<()> {
        let sessions = self.sessions.iter().map(|((guard, name), it)| {
            values![
                *guard,
                name,
                &it.agent,
                &it.request,
                it.first_ms,
                it.last_ms,
                it.calls,
                it.asks,
                it.denials,
                it.bytes,
                it.revisions
            ]
        });
        let into = "sessions (guard, name, agent, request, first_ms, last_ms, calls, asks, denials, bytes, revision)";
        let grow = "ON CONFLICT (name, guard) DO UPDATE SET last_ms = excluded.last_ms,
                        agent = coalesce(nullif(sessions.agent, ''), excluded.agent),
                        request = coalesce(nullif(sessions.request, ''), excluded.request),
                        calls = sessions.calls + excluded.calls, asks = sessions.asks + excluded.asks,
                        denials = sessions.denials + excluded.denials, bytes = sessions.bytes + excluded.bytes,
                        revision = sessions.revision + excluded.revision";
        insert(connection, into, Vec::from_iter(sessions), grow).await?;

        let jobs = self.sessions.iter().filter(|(_, it)| it.revisions > 0).map(|((guard, name), it)| {
            let due = if it.is_urgent { now } else { now.saturating_add(settle) };
            values![*guard, name, it.is_urgent, due, now.saturating_add(settle.saturating_mul(PATIENCE))]
        });
        let queue = "ON CONFLICT (guard, session) DO UPDATE SET
                         priority = CASE WHEN jobs.priority > 0 THEN jobs.priority ELSE excluded.priority END,
                         due_ms = CASE WHEN jobs.priority > 0 OR excluded.due_ms > jobs.latest_ms THEN jobs.due_ms ELSE excluded.due_ms END";
        insert(connection, "jobs (guard, session, priority, due_ms, latest_ms)", Vec::from_iter(jobs), queue).await?;
        std::mem::take(&mut self.approvals).store(connection).await?;
        self.store_totals(connection).await?;

        let usages = std::mem::take(&mut self.usages);
        if let Some(window) = usages.iter().map(|usage| usage.window_ms.min(LONGEST_WINDOW)).max() {
            let order = StoredOrder::new(ALL_GUARDS, Some(Body::Spending(Spending { usages })), now + window);
            add_order(connection, order, now).await?;
        }
        Ok(())
    }

    async fn store_totals(&mut self, connection: &mut AnyConnection) -> Result<()> {
        for (guard, count) in &self.rejections {
            let held =
                number(&mut *connection, "SELECT policy_version AS n FROM guards WHERE id = $1", values![*guard])
                    .await?;
            self.outcomes.entry(held).or_default().1 += count;
        }
        let outcomes = self.outcomes.iter().map(|(version, (calls, refused))| values![*version, *calls, *refused]);
        let add = "ON CONFLICT (version) DO UPDATE SET calls = outcomes.calls + excluded.calls, refused = outcomes.refused + excluded.refused";
        insert(connection, "outcomes", Vec::from_iter(outcomes), add).await?;

        let mut tallies = BTreeMap::<_, (u64, u64)>::new();
        for ((minute, verdict, rule), (decided, matched)) in &self.tallies {
            for span in [MINUTE, HOUR] {
                let sums = tallies.entry((span, minute - minute % span, verdict, rule)).or_default();
                *sums = (sums.0 + decided, sums.1 + matched);
            }
        }
        let tallies = tallies
            .into_iter()
            .map(|((span, start, verdict, rule), sums)| values![span, start, verdict, rule, sums.0, sums.1]);
        let add = "ON CONFLICT (span_ms, start_ms, verdict, rule)
                   DO UPDATE SET decided = tallies.decided + excluded.decided, matched = tallies.matched + excluded.matched";
        insert(connection, "tallies", Vec::from_iter(tallies), add).await.map(drop)
    }
}
