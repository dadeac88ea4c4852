//! Policy, session state and the decision on each tool call.
//!
//! [`step`] maps (policy, session, event, time) to (reply, state changes). It has no clock and does
//! no I/O, so the guard, a replay, a policy test and the analyzer all give the same answer.

mod action;
pub mod cases;
mod checks;
mod decision;
mod decode;
mod event;
mod information;
mod key;
pub mod limits;
mod policy;
mod provenance;
mod run;
mod session;
mod step;
mod text;
pub mod yaml;

pub use action::Class;
pub use checks::Quarantines;
pub use decision::{ASK_ADVICE, Asked, Decision, Finding, HeldFlow, HeldTool, Reply, Screening, Trace, Verdict, rule};
pub use decode::rewrite;
pub use event::{Answer, Author, Call, Event, Grant, Message, Millis, PathFact, Restriction, Setup, Tool, ToolResult};
pub use information::Pseudonyms;
pub use key::{Key, Keyer};
pub use policy::{ADDITIONS, DEFAULT_POLICY, DEFAULT_ROLE, Level, Policy};
pub use provenance::{NOTICE, Standing, override_in};
pub use run::Run;
pub use session::{Change, Ledger, LedgerChange, Session, Usage};
pub use step::{Scene, Step, step, system_message_bytes};
pub use text::{all_stems, excerpt, pattern, stems};
