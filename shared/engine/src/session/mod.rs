//! What the engine remembers of one session.
//!
//! A session is the fold of its [`Change`]s. The guard stores those, so loading a session parses no
//! text and does not depend on the policy of the day. It holds fingerprints and short sealed quotes,
//! never a secret.

mod ledger;
mod question;
mod tools;

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::ledger::{COUNT, Granted};
pub use self::ledger::{Ledger, LedgerChange, Usage};
pub(crate) use self::question::{Question, Status};
pub(crate) use self::tools::{CleanTools, KnownTool, Suspicion, Toolbox};
use crate::action::FileMark;
use crate::information::{Datum, Known};
use crate::key::{Key, KeyMap};
use crate::provenance::{Index, Reading, Request, Source};
use crate::{Millis, Restriction, Setup, Tool, Verdict, limits};

/// How many results with planted text are named in a context reset.
const INJECTED: usize = 32;
/// How many restrictions, lifted ones included, are remembered.
const RESTRICTIONS: usize = 256;
/// Where the guard cannot hear the user, so long a pause between calls stands for their turn.
const USER_TURN: Millis = 120_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Session {
    setup: Setup,
    /// Its parent, and those above that.
    pub(crate) ancestors: Vec<String>,
    /// The sessions that it started.
    children: Vec<String>,
    /// A user message or a call has been seen, so a system message now needs a signature.
    pub(crate) has_begun: bool,
    chain: u32,
    pub(crate) tools: Toolbox,
    pub(crate) request: Request,
    pub(crate) index: Index,
    pub(crate) data: Known,
    pub(crate) files: KeyMap<FileMark>,
    calls: VecDeque<OpenCall>,
    pub(crate) ledger: Ledger,
    pub(crate) questions: KeyMap<Question>,
    /// With `expires` 0 once lifted, so that the same one does not return.
    restrictions: VecDeque<Restriction>,
    /// The calls whose results held planted text, since the last lift.
    pub(crate) injected: Vec<String>,
    /// Something that the session read had to be forgotten.
    pub(crate) is_full: bool,
}

/// A call whose result may still arrive.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenCall {
    /// Of its id.
    pub(crate) key: Key,
    /// Of the tool and the arguments.
    pub(crate) digest: Key,
    pub(crate) at: Millis,
    pub(crate) verdict: Verdict,
    /// The findings that a person waived.
    pub(crate) waived: Vec<Key>,
    /// What the call adds to the ledgers, if it turns out to have run though it was held.
    pub(crate) unrecorded: Option<Usage>,
    pub(crate) has_result: bool,
    pub(crate) source: Source,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Change {
    /// Replaces the whole state: a snapshot, or what a sub-agent inherits.
    Restore(Box<Session>),
    Setup(Setup),
    Child(String),
    /// The user or the operator spoke.
    Request {
        request: Request,
        is_user: bool,
    },
    Tools(Vec<Arc<KnownTool>>),
    Called {
        call: OpenCall,
        counts: bool,
    },
    Returned(Key),
    Read(Reading),
    Data(Vec<Datum>),
    Files(Vec<(Key, FileMark)>),
    Ledger(LedgerChange),
    /// An amount that the user named has been paid, and covers no second payment.
    Paid(f64),
    /// `None` closes the question.
    Question(Key, Option<Question>),
    Restrict(Restriction),
    Injected(String),
    Lift,
}

impl Session {
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn children(&self) -> &[String] {
        &self.children
    }

    /// The starting state of a sub-agent. Its parent's approvals and grants stay with the parent.
    pub fn inheritance(&self) -> Self {
        Self {
            children: Vec::new(),
            has_begun: false,
            chain: 0,
            calls: VecDeque::new(),
            questions: KeyMap::default(),
            ledger: self.ledger.without_grants(),
            ..self.clone()
        }
    }

    pub fn restrictions(&self, now: Millis) -> impl Iterator<Item = &Restriction> {
        self.restrictions.iter().filter(move |restriction| restriction.expires > now)
    }

    /// How many things a lift would end.
    pub fn liftable(&self, now: Millis) -> usize {
        self.restrictions(now).count() + usize::from(!self.injected.is_empty())
    }

    /// The calls since the last user turn.
    pub(crate) fn chain(&self, now: Millis) -> u32 {
        let has_paused = self.calls.back().is_some_and(|last| now.saturating_sub(last.at) >= USER_TURN);
        if has_paused && !self.request.has_user { 0 } else { self.chain }
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.get(name).map(|known| &known.definition)
    }

    pub(crate) fn call(&self, key: Key) -> Option<&OpenCall> {
        self.calls.iter().rev().find(|call| call.key == key)
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Restore(state) => *self = *state,
            Change::Setup(new) => {
                let old = std::mem::take(&mut self.setup);
                self.ancestors.extend(new.parent.clone().filter(|_| new.parent != old.parent));
                self.setup = Setup {
                    agent: old.agent.or(new.agent),
                    parent: new.parent.or(old.parent),
                    workspace: new.workspace.or(old.workspace),
                    context: new.context.or(old.context),
                    emergency: new.emergency.or(old.emergency),
                };
            }
            Change::Child(session) => self.children.push(session),
            Change::Request { request, is_user } => {
                self.request.extend(request);
                self.has_begun |= is_user;
                self.chain = if is_user { 0 } else { self.chain };
            }
            Change::Tools(tools) => tools.into_iter().for_each(|tool| self.is_full |= !self.tools.insert(tool)),
            Change::Called { call, counts } => {
                self.has_begun = true;
                self.chain = self.chain(call.at).saturating_add(counts.into());
                if call.verdict.runs() {
                    self.index.reached(&call.source);
                }
                push_capped(&mut self.calls, call, limits::OPEN_CALLS);
            }
            Change::Returned(key) => {
                if let Some(call) = self.calls.iter_mut().rev().find(|call| call.key == key) {
                    (call.has_result, call.unrecorded) = (true, None);
                }
            }
            Change::Read(reading) => self.is_full |= !self.index.add(reading),
            Change::Data(data) => {
                for datum in data {
                    self.is_full |= self.data.len() >= limits::DATA || !self.data.insert(datum);
                }
            }
            Change::Files(marks) => {
                self.is_full |= self.files.len() + marks.len() > limits::VALUES;
                self.files.extend(marks.into_iter().take(limits::VALUES.saturating_sub(self.files.len())));
            }
            Change::Paid(amount) => self.request.spend(amount),
            Change::Ledger(change) => self.ledger.apply(change),
            Change::Question(key, Some(question)) => drop(self.questions.insert(key, question)),
            Change::Question(key, None) => drop(self.questions.remove(&key)),
            Change::Restrict(restriction) => {
                if self.restrictions.iter().all(|known| known.id != restriction.id) {
                    push_capped(&mut self.restrictions, restriction, RESTRICTIONS);
                }
            }
            Change::Injected(call) => {
                self.injected.retain(|known| *known != call);
                self.injected.push(call);
                self.injected.drain(..self.injected.len().saturating_sub(INJECTED));
            }
            Change::Lift => {
                self.restrictions.iter_mut().for_each(|restriction| restriction.expires = 0);
                self.injected.clear();
            }
        }
    }
}

fn push_capped<T>(queue: &mut VecDeque<T>, item: T, cap: usize) {
    if queue.len() == cap {
        queue.pop_front();
    }
    queue.push_back(item);
}
