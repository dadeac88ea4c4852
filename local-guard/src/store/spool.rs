//! Reads the records, for the analyzer and for people, and keeps them under their cap.

use anyhow::Result;
use callwarden_proto::v1::record::Event;
use callwarden_proto::v1::{Entry, Gap, Record, Span, Verdict};
use prost::Message;
use rusqlite::{OptionalExtension, params};

use super::{Batch, Store, lock, meta};

const BATCH_RECORDS: usize = 1_000;
const BATCH_BYTES: usize = 1 << 20;
/// Records deleted in one transaction, which calls have to wait for.
const SHED_AT_ONCE: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Worth {
    Routine,
    Notable,
    /// Never shed before delivery, or a loss would go unrecorded.
    Gap,
}

pub(super) fn worth(record: &Record) -> Worth {
    let is_plain = |decision: &callwarden_proto::v1::Decision| {
        decision.verdict() == Verdict::Allow && decision.findings.is_empty() && !decision.full_audit
    };
    match &record.event {
        Some(Event::Gap(_)) => Worth::Gap,
        _ if !record.planted.is_empty() || record.usage.is_some() || !record.closed_approval.is_empty() => {
            Worth::Notable
        }
        Some(Event::Call(call)) if call.decision.as_ref().is_some_and(is_plain) => Worth::Routine,
        Some(Event::Result(_) | Event::Tools(_) | Event::Message(_)) => Worth::Routine,
        _ => Worth::Notable,
    }
}

impl Store {
    fn acknowledged(&self) -> Result<u64> {
        Ok(self.meta("acknowledged")?.unwrap_or(0))
    }

    /// The place of the last record that the analyzer acknowledged, if that is known, and the oldest ones after it.
    pub fn unsent(&self) -> Result<(Option<Entry>, Vec<Entry>)> {
        let after = self.acknowledged()?;
        let epoch = self.meta("acknowledged_epoch")?.filter(|epoch| *epoch > 0);
        let reader = lock(&self.reader);
        let mut query = reader
            .prepare_cached("SELECT epoch, sequence, record FROM records WHERE sequence > ? ORDER BY sequence")?;
        let mut rows = query.query([after])?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while let Some(row) = rows.next()?.filter(|_| entries.len() < BATCH_RECORDS && bytes < BATCH_BYTES) {
            let (epoch, sequence, record): (_, _, Vec<u8>) = row.try_into()?;
            bytes += record.len();
            entries.push(Entry { epoch, sequence, record });
        }
        Ok((epoch.map(|epoch| Entry { epoch, sequence: after, record: Vec::new() }), entries))
    }

    pub fn acknowledge(&self, epoch: u64, sequence: u64) -> Result<()> {
        self.write(|batch| batch.set_meta("acknowledged_epoch", epoch).and(batch.set_meta("acknowledged", sequence)))
    }

    /// Puts the delivered records after `sequence` back in the spool. A gap stands for those that are gone.
    pub fn rewind(&self, sequence: u64) -> Result<()> {
        let delivered = self.acknowledged()?;
        self.write(|batch| {
            let oldest = "SELECT coalesce(min(sequence), ?2 + 1) FROM records WHERE sequence > ?1 AND sequence <= ?2";
            let sequence = sequence.min(delivered);
            let kept: u64 = batch.connection.query_row(oldest, [sequence, delivered], |row| row.get(0))?;
            batch.record_gap(Vec::from_iter((kept > sequence + 1).then_some(Span {
                epoch: 0,
                first: sequence + 1,
                last: kept - 1,
            })))?;
            batch.set_meta("acknowledged_epoch", 0).and(batch.set_meta("acknowledged", sequence))
        })
    }

    /// Deletes all that the store has of a session, and overwrites the space.
    pub fn erase(&self, session: &str, subject: &str) -> Result<()> {
        drop(self.idle_writer()?);
        let records: Vec<(u64, u64, u64)> = lock(&self.reader)
            .prepare("SELECT epoch, sequence, size FROM records WHERE session = ? ORDER BY sequence")?
            .query_map([session], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let (delivered, overwrite) = (self.acknowledged()?, |mode| {
            anyhow::Ok(self.idle_writer()?.connection.pragma_update(None, "secure_delete", mode)?)
        });
        overwrite("ON")?;
        records.chunks(SHED_AT_ONCE).try_for_each(|records| self.shed(records, delivered))?;
        self.write(|batch| {
            batch.execute("DELETE FROM approvals WHERE session = ?", [session])?;
            batch.forget(subject, u64::MAX)
        })?;
        overwrite("FAST")?;
        self.checkpoint()?;
        Ok(self.idle_writer()?.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
    }

    pub fn spooled(&self) -> Result<u64> {
        let after = self.acknowledged()?;
        Ok(lock(&self.reader)
            .query_row("SELECT count(*) FROM records WHERE sequence > ?", [after], |row| row.get(0))?)
    }

    /// The latest decisions, oldest first.
    pub fn decisions(&self, session: &str, verdict: Verdict, limit: u32) -> Result<Vec<Record>> {
        let reader = lock(&self.reader);
        let mut query = reader.prepare_cached(
            "SELECT record FROM records WHERE verdict > 0 AND ?1 IN ('', session) AND ?2 IN (0, verdict)
             ORDER BY sequence DESC LIMIT ?3",
        )?;
        let rows = query.query_map(params![session, verdict as i32, limit], |row| row.get::<_, Vec<u8>>(0))?;
        let without_arguments = |bytes: rusqlite::Result<Vec<u8>>| {
            let mut record = Record::decode(bytes?.as_slice())?;
            if let Some(Event::Call(checked)) = &mut record.event {
                checked.call.iter_mut().for_each(|call| call.arguments_json = String::new());
            }
            Ok(record)
        };
        let mut records = rows.map(without_arguments).collect::<Result<Vec<_>>>()?;
        records.reverse();
        Ok(records)
    }

    pub fn decision(&self, id: &str) -> Result<Option<Record>> {
        let Some(Ok(sequence)) = id.split('-').next().map(str::parse::<i64>) else { return Ok(None) };
        let query = "SELECT record FROM records WHERE sequence = ?";
        let bytes: Option<Vec<u8>> = lock(&self.reader).query_row(query, [sequence], |row| row.get(0)).optional()?;
        let has_id = |record: &Record| matches!(&record.event, Some(Event::Call(call)) if call.decision.as_ref().is_some_and(|made| made.id == id));
        Ok(bytes.map(|bytes| Record::decode(bytes.as_slice())).transpose()?.filter(has_id))
    }

    /// Deletes the oldest records until they fit in `cap` bytes: delivered ones, then routine ones, then
    /// the rest. With `has_analyzer`, a gap takes the place of those that were not delivered.
    pub fn trim(&self, cap: u64, has_analyzer: bool) -> Result<()> {
        let excess = || lock(&self.writer).committed.bytes.saturating_sub(cap);
        if excess() == 0 {
            return Ok(());
        }
        let delivered = if has_analyzer { self.acknowledged()? } else { i64::MAX as u64 };
        let passes = [(delivered, Worth::Gap), (i64::MAX as u64, Worth::Routine), (i64::MAX as u64, Worth::Notable)];
        for (last, worth) in passes {
            let mut after = 0;
            while excess() > 0 {
                // A twentieth more than needed, so that gaps are few and long.
                let oldest = self.oldest(after, last, worth, excess() + cap / 20)?;
                let Some((_, newest, _)) = oldest.last() else { break };
                after = *newest;
                self.shed(&oldest, delivered)?;
            }
        }
        Ok(())
    }

    /// Epoch, sequence and size.
    fn oldest(&self, after: u64, last: u64, worth: Worth, mut wanted: u64) -> Result<Vec<(u64, u64, u64)>> {
        let reader = lock(&self.reader);
        let mut query = reader.prepare_cached(
            "SELECT epoch, sequence, size FROM records WHERE sequence > ? AND sequence <= ? AND worth <= ?
             ORDER BY sequence LIMIT ?",
        )?;
        let rows = query.query_map(params![after, last, worth as u8, SHED_AT_ONCE], |row| row.try_into())?;
        let mut oldest: Vec<(u64, u64, u64)> = rows.collect::<Result<_, _>>()?;
        oldest.retain(|(.., size)| {
            let is_needed = wanted > 0;
            wanted = wanted.saturating_sub(*size);
            is_needed
        });
        Ok(oldest)
    }

    fn shed(&self, records: &[(u64, u64, u64)], delivered: u64) -> Result<()> {
        let lost: Vec<_> = records.iter().filter(|(_, sequence, _)| *sequence > delivered).collect();
        let runs = lost.chunk_by(|a, b| a.0 == b.0 && a.1 + 1 == b.1);
        let spans =
            runs.filter_map(|run| Some(Span { epoch: run.first()?.0, first: run.first()?.1, last: run.last()?.1 }));
        self.write(|batch| {
            batch.file()?;
            for (_, sequence, size) in records {
                batch.execute("DELETE FROM records WHERE sequence = ?", [sequence])?;
                batch.totals.bytes = batch.totals.bytes.saturating_sub(*size);
            }
            batch.record_gap(spans.collect())
        })
    }
}

impl Batch<'_> {
    fn record_gap(&mut self, spans: Vec<Span>) -> Result<()> {
        if spans.is_empty() {
            return Ok(());
        }
        let lost: u64 = spans.iter().map(|span| span.last - span.first + 1).sum();
        self.set_meta("shed", meta(self.connection, "shed")?.unwrap_or(0) + lost)?;
        let event = Some(Event::Gap(Gap { spans }));
        let none = &super::Entry::default();
        self.append(&Record { time_ms: callwarden_runtime::now(), event, ..Record::default() }, none, false, ("", none))
    }
}
