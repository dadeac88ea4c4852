//! Periodic work: syncing the store, capping the spool, reloading the policy, forgetting old sessions.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use callwarden_runtime::{millis, now};
use tokio::time::{MissedTickBehavior, interval};

use crate::guard::Guard;

pub async fn run(guard: Arc<Guard>) {
    let keep_store = |guard: &Guard| {
        guard.store.sync()?;
        guard.store.checkpoint()?;
        guard.tidy();
        guard.store.trim(guard.settings.spool_megabytes.saturating_mul(1 << 20), guard.link.is_configured())
    };
    let reload = |guard: &Guard| {
        guard.policies.poll();
        Ok(())
    };
    let forget_approvals = |guard: &Guard| {
        let before = now().saturating_sub(millis(guard.settings.forget_sessions_after));
        guard.store.write(|batch| batch.forget_approvals(before, now()))
    };
    let forget_sessions = async {
        loop {
            let outcome = guard
                .forget_quiet_sessions()
                .await
                .inspect_err(|error| tracing::error!("cannot delete old sessions: {error:#}"));
            tokio::time::sleep(Duration::from_secs(if outcome.is_ok() { 1 } else { 60 })).await;
        }
    };
    tokio::join!(
        every(Duration::from_millis(250), &guard, keep_store),
        every(Duration::from_millis(200), &guard, reload),
        every(Duration::from_secs(2), &guard, crate::metrics::gather),
        every(Duration::from_secs(3_600), &guard, forget_approvals),
        forget_sessions
    );
}

async fn every(period: Duration, guard: &Arc<Guard>, work: fn(&Guard) -> Result<()>) {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut was_failing = false;
    loop {
        ticks.tick().await;
        let guard = guard.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&guard)).await.map_err(Into::into).flatten();
        if let (Err(error), false) = (&outcome, was_failing) {
            tracing::error!("upkeep of the store fails: {error:#}");
        }
        was_failing = outcome.is_err();
    }
}
