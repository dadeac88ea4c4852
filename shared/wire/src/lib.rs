//! Conversion between engine and protocol types, and signed orders.

mod event;
mod fleet;
mod order;
mod reply;
pub mod wording;

pub use event::{
    call_from, event_from, message_from, record_event, restriction_from, restriction_to, result_from, setup_from,
    tools_from,
};
pub use fleet::{QUARANTINE_KINDS, check_ruling, quarantines_from, usage_from, usage_to};
pub use order::{ALL_GUARDS, OrderError, PolicyKey, Signer, Verified};
pub use reply::{decision_to, held_tools_to, screening_to, verdict_from, verdict_to};
