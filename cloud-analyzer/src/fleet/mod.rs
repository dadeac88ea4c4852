//! From incident to fleet policy: `drafts` words a rule or norm, `what_if` replays it, `proposals` decides
//! whether it may go out, `rollout` takes it through a canary, and `orders` signs what guards get.

mod drafts;
mod orders;
mod proposals;
mod rollout;
mod what_if;

use std::sync::Arc;
use std::time::Duration;

pub use self::drafts::{Draft, Fate, Kind, held_flows, rules_against};
pub use self::orders::Orders;
use crate::Analyzer;

/// Watches the canary, and tends the proposals. Two loops, so that a long replay never delays a rollback.
pub(crate) async fn steward(analyzer: Arc<Analyzer>) {
    let rest = async |outcome: anyhow::Result<()>| {
        let pause = outcome.map_or_else(
            |error| {
                tracing::error!("tending the fleet's policy failed: {error:#}");
                Duration::from_secs(30)
            },
            |()| Duration::from_millis(500),
        );
        tokio::time::sleep(pause).await;
    };
    let canary = async {
        loop {
            rest(analyzer.watch_canary().await).await;
        }
    };
    let proposals = async {
        loop {
            rest(analyzer.tend_proposals().await).await;
        }
    };
    tokio::join!(canary, proposals);
}
