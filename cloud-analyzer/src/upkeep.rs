//! What every replica does in the background. Each chore has a loop of its own, so that a slow one delays no other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use callwarden_runtime::telemetry::has_metrics;
use callwarden_runtime::{millis, now};
use tokio::task::JoinSet;

use crate::webhook::Webhook;
use crate::{Analyzer, metrics};

const OFTEN: Duration = Duration::from_millis(500);
/// Transactions that ingest has open at a time on PostgreSQL. SQLite has one writer.
const LANES: usize = 3;

pub fn start(analyzer: &Arc<Analyzer>, webhook: Option<Webhook>) -> JoinSet<()> {
    let mut chores = Chores { analyzer: analyzer.clone(), tasks: JoinSet::new() };
    for _ in 0..if analyzer.store.is_shared { LANES } else { 1 } {
        chores.every("storing records", Duration::ZERO, |analyzer| async move {
            let (group, settle) = (analyzer.batches.next_group().await, millis(analyzer.settings.settle));
            group.store(|batches| async { analyzer.store.ingest(batches, now(), settle).await }).await;
            analyzer.queued.notify_waiters();
            Ok(())
        });
    }
    chores.every("storing reports", Duration::ZERO, |analyzer| async move {
        let group = analyzer.reports.next_group().await;
        group.store(|reports| async { analyzer.store.note_reports(reports, now()).await }).await;
        Ok(())
    });
    chores.every("reading the store", Duration::ZERO, |analyzer| async move { analyzer.follow_store().await });
    chores.every("learning from new cases", OFTEN, |analyzer| async move { analyzer.recall().await });
    chores.every("watching the canary", OFTEN, |analyzer| async move { analyzer.watch_canary().await });
    chores.every("tending the proposals", OFTEN, |analyzer| async move { analyzer.tend_proposals().await });
    let period = (analyzer.settings.retention.routine / 4).clamp(OFTEN, Duration::from_secs(10));
    chores.every("deleting old data", period, |analyzer| async move {
        while analyzer.store.expire_sessions(&analyzer.settings.retention, now()).await? > 0 {}
        analyzer.store.expire_rest(&analyzer.settings.retention, now()).await
    });
    if has_metrics() {
        chores.every("gathering metrics", 4 * OFTEN, |analyzer| async move { metrics::gather(&analyzer).await });
    }
    if let Some(webhook) = webhook.map(Arc::new) {
        chores.every("calling the webhook", OFTEN / 2, move |analyzer| {
            let webhook = webhook.clone();
            async move { webhook.announce_due(&analyzer.store).await }
        });
    }
    chores.tasks
}

struct Chores {
    analyzer: Arc<Analyzer>,
    tasks: JoinSet<()>,
}

impl Chores {
    /// On a large store a round takes longer, and then so does its pause: up to ten times the round, and ten seconds.
    fn every<F>(&mut self, what: &'static str, pause: Duration, round: impl Fn(Arc<Analyzer>) -> F + Send + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let analyzer = self.analyzer.clone();
        self.tasks.spawn(async move {
            let mut was_failing = false;
            loop {
                let (started, outcome) = (Instant::now(), round(analyzer.clone()).await);
                if let (Err(error), false) = (&outcome, was_failing) {
                    tracing::error!("{what} fails, and will be tried again: {error:#}");
                }
                was_failing = outcome.is_err();
                if was_failing || !pause.is_zero() {
                    let rest = if was_failing { OFTEN } else { (10 * started.elapsed()).min(Duration::from_secs(10)) };
                    tokio::time::sleep(pause.max(rest)).await;
                }
            }
        });
    }
}
