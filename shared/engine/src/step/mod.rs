//! One event in, one reply and the state changes out.

mod approval;
mod arguments;
mod call;
mod conclusion;
mod message;
mod screen;
mod tools;

pub use message::system_message_bytes;

use crate::session::{Change, Ledger, LedgerChange, Session};
use crate::{Event, Keyer, Millis, PathFact, Policy, Quarantines, Reply, Setup};

/// Everything besides the event that a step may depend on.
pub struct Scene<'a> {
    pub policy: &'a Policy,
    pub keys: &'a Keyer,
    /// The session's name.
    pub id: &'a str,
    /// The caller's role.
    pub role: &'a str,
    pub session: &'a Session,
    /// What the agent has done and been granted, over all its sessions.
    pub agent: &'a Ledger,
    /// Empty if it has none.
    pub agent_name: &'a str,
    pub quarantines: &'a Quarantines,
    pub now: Millis,
    /// For judges: also trace the calls that the guard has no reason to hold. It changes no verdict.
    pub hindsight: bool,
    /// The guard's own files and folders, which no call may touch.
    pub own_paths: &'a [String],
    /// Resolves an absolute path on disk. Its answers become part of the record.
    pub disk: &'a dyn Fn(&str) -> Option<PathFact>,
}

pub struct Step {
    pub reply: Reply,
    /// The event as it may be stored: secrets sealed, facts from disk added.
    pub record: Event,
    pub changes: Vec<Change>,
    pub agent_changes: Vec<LedgerChange>,
}

impl Step {
    fn noted(record: Event, changes: Vec<Change>) -> Self {
        Self { reply: Reply::Noted, record, changes, agent_changes: Vec::new() }
    }
}

pub fn step(scene: &Scene, event: &Event) -> Step {
    match event {
        Event::Call(call) => call::step(scene, call),
        Event::Result(result) => screen::result(scene, result),
        Event::Message(message) => message::step(scene, message),
        Event::Tools(tools) => tools::step(scene, tools),
        Event::Answer(answer) => approval::answer(scene, answer),
        Event::Setup(setup) => {
            let context = setup.context.as_ref().map(|context| context.trim().to_lowercase());
            Step::noted(event.clone(), vec![Change::Setup(Setup { context, ..setup.clone() })])
        }
        Event::Restriction(restriction) => Step::noted(event.clone(), vec![Change::Restrict(restriction.clone())]),
        Event::Lift => Step::noted(Event::Lift, vec![Change::Lift]),
        Event::Revocation(approval) => {
            let revoke = LedgerChange::Revoke(approval.clone());
            Step { agent_changes: vec![revoke.clone()], ..Step::noted(event.clone(), vec![Change::Ledger(revoke)]) }
        }
    }
}
