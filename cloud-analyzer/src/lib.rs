//! The cloud analyzer: stores what guards send, has a committee diagnose each session, learns from
//! people's labels, and turns incidents into signed policy.

mod access;
mod committee;
mod console;
mod diagnosis;
pub mod evaluation;
mod fleet;
mod intake;
mod judges;
mod keys;
mod knowledge;
mod metrics;
mod panel;
mod restriction;
mod review;
mod server;
mod service;
mod settings;
mod store;
mod taxonomy;
mod trajectory;
mod upkeep;
mod voting;
mod webhook;
mod worker;

use callwarden_proto::v1::{IngestRequest, IngestResponse};
pub use committee::Committee;
pub use diagnosis::{Conclusion, Diagnosis, Evidence, Labels, Stance, Vote};
pub use server::Server;
pub use settings::Settings;
pub use store::archive;
use tokio::sync::{Mutex, Notify};
pub use trajectory::Trajectory;

use crate::fleet::Feed;
use crate::intake::Intake;
use crate::keys::Keys;
use crate::store::{Report, Store};

/// One replica. All that it must not lose is in the store.
struct Analyzer {
    settings: Settings,
    /// Names this process in its leases.
    replica: String,
    /// Where guards on other machines connect. Empty if they cannot.
    address: String,
    /// Where people open the console, if there is one.
    console_url: Option<url::Url>,
    store: Store,
    keys: Keys,
    committee: Committee,
    feed: Feed,
    batches: Intake<IngestRequest, IngestResponse>,
    reports: Intake<Report, ()>,
    /// A job may have become due.
    queued: Notify,
    /// The revision of the knowledge base that the committee has.
    learned: Mutex<u64>,
}

/// A request that cannot be met as it stands, as opposed to a failure of the analyzer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refusal(String);

fn refusal(reason: impl ToString) -> anyhow::Error {
    Refusal(reason.to_string()).into()
}
