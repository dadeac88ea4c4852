//! One transaction stores the batches of many guards, moves their cursors and queues their jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use callwarden_engine::limits;
use callwarden_proto::v1::record::Event;
use callwarden_proto::v1::{Entry, IngestRequest, IngestResponse, Record};
use prost::Message;
use sqlx::AnyConnection;

use super::growth::Growth;
use super::sql::{insert, number, values};
use super::{Store, counters};
use crate::metrics;

pub(super) const REDELIVERED: &str = "redelivered";
const MOST: u64 = i64::MAX as u64;

/// The last sequence stored, by guard and epoch.
type Cursors = BTreeMap<(String, u64), u64>;

/// Also locks them, since a guard that gave up on one replica may be sending the same batch to another.
async fn read_cursors(connection: &mut AnyConnection, requests: &[IngestRequest]) -> Result<Cursors> {
    let mut places = BTreeSet::new();
    for request in requests {
        places.extend(
            request.previous.iter().chain(&request.entries).map(|entry| (&request.guard, entry.epoch.min(MOST))),
        );
    }
    let places = Vec::from_iter(places.into_iter().map(|(guard, epoch)| values![guard, epoch, 0_i64]));
    let lock = "ON CONFLICT (guard, epoch) DO UPDATE SET sequence = cursors.sequence RETURNING guard, epoch, sequence";
    let rows = insert(connection, "cursors", places, lock).await?;
    rows.iter().map(|row| Ok(((row.text("guard")?, row.number("epoch")?), row.number("sequence")?))).collect()
}

impl Store {
    /// Answers each request, in their order.
    pub async fn ingest(&self, requests: Arc<[IngestRequest]>, now: u64, settle: u64) -> Result<Vec<IngestResponse>> {
        let mut transaction = self.writer.begin().await?;
        let mut cursors = read_cursors(&mut transaction, &requests).await?;
        let (mut growth, mut events, mut gaps, mut shed, mut responses) =
            (Growth::default(), Vec::new(), Vec::new(), 0, Vec::new());
        for IngestRequest { guard, entries, previous } in requests.iter() {
            let mut response = IngestResponse::default();
            let is_lost = |last: &Entry| cursors.get(&(guard.clone(), last.epoch)).is_none_or(|at| *at < last.sequence);
            if previous.as_ref().is_some_and(is_lost) {
                let last = "SELECT coalesce(max(sequence), 0) AS n FROM cursors WHERE guard = $1";
                response.resend_after = Some(number(&mut *transaction, last, values![guard]).await?);
            }
            for Entry { epoch, sequence, record: bytes } in entries.iter().filter(|_| response.resend_after.is_none()) {
                let (cursor, sequence) =
                    (cursors.entry((guard.clone(), MOST.min(*epoch))).or_default(), MOST.min(*sequence));
                if sequence <= *cursor {
                    response.duplicates += 1;
                    continue;
                }
                *cursor = sequence;
                let mut record = Record::decode(bytes.as_slice()).unwrap_or_default();
                let is_named =
                    (1..=limits::NAME_BYTES).contains(&record.session.len()) && !record.session.contains('\0');
                match &record.event {
                    Some(Event::Gap(gap)) => {
                        for span in
                            gap.spans.iter().filter(|span| span.first <= span.last && span.last < sequence.min(now))
                        {
                            gaps.push(values![guard, span.epoch, span.first, span.last]);
                            shed += span.last - span.first + 1;
                        }
                        record.session.clear();
                    }
                    Some(_) if is_named => growth.add(guard, &record, bytes.len(), now),
                    _ => (response.refused, record.session) = (response.refused + 1, String::new()),
                }
                events.push(values![guard, *epoch, sequence, record.session, bytes.clone()]);
            }
            responses.push(response);
        }

        let (stored, duplicates) =
            (events.len() as u64, responses.iter().map(|it| u64::from(it.duplicates)).sum::<u64>());
        insert(&mut transaction, "events", events, "").await?;
        insert(&mut transaction, "gaps", gaps, "").await?;
        let cursors =
            Vec::from_iter(cursors.into_iter().map(|((guard, epoch), sequence)| values![guard, epoch, sequence]));
        insert(
            &mut transaction,
            "cursors",
            cursors,
            "ON CONFLICT (guard, epoch) DO UPDATE SET sequence = excluded.sequence",
        )
        .await?;
        growth.store(&mut transaction, now, settle).await?;
        if duplicates > 0 {
            counters::add(&mut *transaction, REDELIVERED, duplicates.cast_signed()).await?;
        }
        transaction.commit().await?;
        metrics::ingested(stored, duplicates, shed);
        growth.tallies.iter().for_each(|((_, verdict, rule), (decided, _))| metrics::decided(verdict, rule, *decided));
        Ok(responses)
    }
}
