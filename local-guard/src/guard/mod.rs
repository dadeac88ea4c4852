//! Takes one event through the engine and into the store.
//!
//! Events of one session take turns. Nothing awaits between reading a state and staging its change,
//! so a caller that hangs up cannot leave the two apart.

pub mod admission;
mod disk;
mod folder;
mod operations;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow};
use arc_swap::ArcSwap;
use callwarden_engine::{
    ASK_ADVICE, Change, Event, Keyer, Ledger, LedgerChange, Quarantines, Reply, Scene, Session, Step, limits, step,
};
use callwarden_proto::v1::{self as wire, Record, record};
use callwarden_runtime::{Home, Tier, millis, now};
use tokio::sync::Notify;

use self::admission::{HUGE_BYTES, HugeTexts};
use crate::Settings;
use crate::callers::{Caller, Callers};
use crate::policies::{Active, Policies};
use crate::states::{Slot, States, Stripes};
use crate::store::{Batch, Entry, Store, Ticket, lock, subject_of};
use crate::uplink::{Link, stored_policy, stored_quarantines};

/// Larger events are handled off the runtime's worker threads, so that they delay no other caller.
const LARGE_BYTES: usize = 16 << 10;
const SUB_AGENTS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}; try again in a moment")]
    Busy(String),
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

pub struct Guard {
    pub home: Home,
    pub settings: Settings,
    pub store: Store,
    pub policies: Policies,
    pub callers: Callers,
    pub link: Link,
    pub quarantines: ArcSwap<Quarantines>,
    /// There is a new record.
    pub recorded: Notify,
    /// A person has answered an ask.
    pub answered: Notify,
    /// When an event last failed through no fault of its caller, and why.
    pub failure: Mutex<(u64, String)>,
    /// Where in memory the session of the last event is.
    last_session: AtomicUsize,
    huge_texts: HugeTexts,
    keys: Keyer,
    own_paths: Vec<String>,
    sessions: States<Session>,
    agents: States<Ledger>,
    session_locks: Stripes<tokio::sync::Mutex<()>>,
    agent_locks: Stripes<Mutex<()>>,
}

/// One event, with who reports it.
pub struct Submission<'a> {
    /// `None` for the operator and the analyzer.
    pub caller: Option<&'a Caller>,
    pub session: &'a str,
    pub event: &'a Event,
    pub traceparent: String,
    /// The person behind an operator's event.
    pub author: &'a str,
}

impl<'a> Submission<'a> {
    fn by_operator(session: &'a str, event: &'a Event, author: &'a str) -> Self {
        Self { caller: None, session, event, traceparent: String::new(), author }
    }
}

pub struct Outcome {
    /// For a call, `decision` has the reply.
    pub reply: Reply,
    pub decision: Option<wire::Decision>,
    pub agent: Option<String>,
    /// A host may be answered only once this is committed. An operator's event already is.
    pub ticket: Ticket,
    /// The event before it was another session's.
    pub follows_another: bool,
}

impl Guard {
    pub fn open(home: &Home, settings: Settings) -> Result<Self> {
        let (store, keys) = folder::open(&home.state(Tier::Guard))?;
        let link = Link::default();
        link.discover(home, &settings, &store)?;
        let (_, quarantines) = stored_quarantines(&store)?;
        let file = settings.policy.as_ref().map_or_else(|| home.policy(), |path| home.path().join(path));
        let policies = Policies::open(file, settings.policy.is_some(), stored_policy(&store)?)?;
        let callers = Callers::new(home, &settings.callers)?;
        for fault in callers.roles().filter_map(|role| policies.active().policy.check_role(role).err()) {
            tracing::warn!("a caller will get nothing: {fault}");
        }
        let own = [home.path(), policies.file()]
            .into_iter()
            .flat_map(|path| [Some(path.to_owned()), path.canonicalize().ok()]);
        let own_paths = own.flatten().map(|path| path.display().to_string()).collect();
        let cache = settings.cache_megabytes.saturating_mul(1 << 20);
        Ok(Self {
            sessions: States::new(cache, 16),
            // A ledger is far smaller than its journal, by which it is weighed.
            agents: States::new(cache / 4, 256),
            home: home.clone(),
            quarantines: ArcSwap::from_pointee(quarantines),
            settings,
            store,
            policies,
            callers,
            link,
            recorded: Notify::new(),
            answered: Notify::new(),
            failure: Mutex::default(),
            huge_texts: HugeTexts::default(),
            last_session: AtomicUsize::new(0),
            keys,
            own_paths,
            session_locks: Stripes::default(),
            agent_locks: Stripes::default(),
        })
    }

    /// Runs `work` on a session's state, in that session's turn. A panic is a failure like any other.
    pub async fn in_session<T>(
        &self,
        session: &str,
        is_large: bool,
        work: impl FnOnce(&mut Slot<Session>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if session.is_empty() || session.len() > limits::NAME_BYTES || session.contains('\0') {
            return Err(Fault::Invalid(format!(
                "a session needs a name of 1 to {} bytes, none of them zero",
                limits::NAME_BYTES
            )));
        }
        let _turn = self.session_locks.of(session).lock().await;
        let run = || catch_unwind(AssertUnwindSafe(|| self.sessions.with(&self.store, &subject_of(session), work)));
        let outcome = if is_large { tokio::task::block_in_place(run) } else { run() };
        outcome.map_err(|_| anyhow!("the guard hit an internal error"))??
    }

    pub async fn submit(&self, submission: Submission<'_>) -> Result<Outcome, Fault> {
        submission.caller.map(|caller| caller.rate.admit(now(), self.settings.requests_per_second)).transpose()?;
        if self.policies.active().policy.names_a_secret(submission.session, submission.event) {
            return Err(Fault::Invalid(
                "a name or an id in it looks like a secret, and those cannot be kept out of the record".to_owned(),
            ));
        }
        let inherited = match (submission.event, submission.caller) {
            (Event::Setup(setup), Some(caller)) => {
                Box::pin(self.inherit(caller, submission.session, setup.parent.as_deref())).await?
            }
            _ => None,
        };
        let bytes = match submission.event {
            Event::Call(call) => call.arguments.len().min(HUGE_BYTES),
            Event::Result(result) => result.text.len(),
            Event::Message(message) => message.text.len(),
            Event::Tools(tools) => tools.iter().map(|tool| 64 + tool.description.len() + tool.schema.len()).sum(),
            _ => 0,
        };
        let _turn = if bytes > HUGE_BYTES { Some(Box::pin(self.huge_texts.turn(bytes)).await?) } else { None };
        let is_large = bytes > LARGE_BYTES || submission.caller.is_none();
        self.in_session(submission.session, is_large, |slot| self.handle(slot, submission, inherited)).await
    }

    /// Registers a new sub-agent with its parent, and returns the state that it starts from.
    async fn inherit(&self, caller: &Caller, child: &str, parent: Option<&str>) -> Result<Option<Box<Session>>, Fault> {
        let Some(parent) = parent else { return Ok(None) };
        let begun =
            self.in_session(child, false, |slot| Ok(slot.owner.is_some().then(|| slot.state.setup().parent.clone())));
        match begun.await? {
            Some(known) if known.as_deref() == Some(parent) => return Ok(None),
            Some(_) => return Err(Fault::Invalid("only a session's first event can name its parent".to_owned())),
            None => {}
        }
        let register = |slot: &mut Slot<Session>| {
            if slot.owner.as_ref() != Some(&caller.name) {
                return Err(Fault::Forbidden("the parent is not a session of this caller".to_owned()));
            }
            if slot.state.children().len() >= SUB_AGENTS {
                return Err(Fault::Forbidden(format!("the parent already has {SUB_AGENTS} sub-agents")));
            }
            let changes = vec![Change::Child(child.to_owned())];
            let entry = slot.encode(&changes)?;
            self.store.write(|batch| batch.journal(&subject_of(parent), &entry))?;
            slot.apply(changes, &entry);
            Ok(Some(Box::new(slot.state.inheritance())))
        };
        self.in_session(parent, true, register).await
    }

    fn handle(
        &self,
        slot: &mut Slot<Session>,
        submission: Submission,
        inherited: Option<Box<Session>>,
    ) -> Result<Outcome, Fault> {
        let Submission { caller, session, event, traceparent, author } = submission;
        if caller.zip(slot.owner.as_ref()).is_some_and(|(caller, owner)| caller.name != *owner) {
            return Err(Fault::Forbidden("the session belongs to another caller".to_owned()));
        }
        let owner = slot.owner.clone().or_else(|| caller.map(|caller| caller.name.clone())).unwrap_or_default();
        let agent = self.callers.agent_of(&owner).map(str::to_owned).or_else(|| slot.state.setup().agent.clone());
        let agent_subject = format!("agent:{owner:?}{}", agent.as_deref().unwrap_or_default());
        let (active, time) = (self.policies.active(), now());

        // An agent's sessions take turns only while the policy adds up what they do.
        let agent_lock = self.agent_locks.of(&agent_subject);
        let is_call = matches!(event, Event::Call(_));
        let mut turn = is_call.then(|| lock(agent_lock));
        let decide = |ledger: &Ledger| {
            let (policy, role) = (&active.policy, caller.map_or("", |caller| &caller.role));
            let (keys, own_paths) = (&self.keys, &self.own_paths);
            step(
                &Scene {
                    policy,
                    keys,
                    id: session,
                    role,
                    session: &slot.state,
                    agent: ledger,
                    agent_name: agent.as_deref().unwrap_or_default(),
                    quarantines: &self.quarantines.load(),
                    now: time,
                    hindsight: false,
                    own_paths,
                    disk: &disk::look_up,
                },
                event,
            )
        };
        let Step { mut reply, record, mut changes, agent_changes } = if !is_call {
            decide(&Ledger::default())
        } else if active.policy.limits_agents() {
            self.agents.with(&self.store, &agent_subject, |agent| decide(&agent.state))?
        } else {
            let grants = self.agents.with(&self.store, &agent_subject, |agent| agent.state.only_grants())?;
            turn = None;
            decide(&grants)
        };
        // Even with nothing else to note, so that the session has an age.
        changes.extend((changes.is_empty() && slot.owner.is_none()).then(|| Change::Setup(Default::default())));
        if let Some(state) = inherited.filter(|_| slot.owner.is_none()) {
            // The parent may have been restricted since its state was copied.
            changes.extend(slot.state.restrictions(time).cloned().map(Change::Restrict));
            changes.insert(0, Change::Restore(state));
        }

        let role = caller.map(|caller| caller.role.clone()).unwrap_or_default();
        let stored = Some(callwarden_wire::record_event(record));
        // An agent with no name is a different one on each host.
        let usage = agent_changes.iter().filter(|_| agent.is_some()).find_map(|change| match change {
            LedgerChange::Used(usage) => {
                let window = millis(active.policy.agent_window(&usage.tool, usage.classes)?);
                Some(callwarden_wire::usage_to(&agent_subject, usage, window))
            }
            _ => None,
        });
        let mut record = Record {
            session: session.to_owned(),
            time_ms: time,
            role,
            event: stored,
            planted: reply.planted(),
            traceparent,
            agent: agent.clone().unwrap_or_default(),
            usage,
            closed_approval: String::new(),
            author: author.to_owned(),
        };
        let (entry, claims) = (slot.encode(&changes)?, slot.owner.is_none() && caller.is_some());
        let mut store = |agent_entry: &Entry| {
            let fill = |batch: &mut Batch| {
                let decision = note(batch, &mut record, event, &mut reply, &changes, &active)?;
                if claims {
                    batch.set_owner(&subject_of(session), &owner)?;
                }
                batch
                    .append(&record, &entry, claims || slot.owner.is_some(), (&agent_subject, agent_entry))
                    .map(|()| decision)
            };
            if caller.is_some() {
                self.store.stage(fill)
            } else {
                self.store.write(fill).map(|decision| (decision, Ticket::default()))
            }
        };
        let (decision, ticket) = if agent_changes.is_empty() {
            store(&Entry::default())?
        } else {
            let _turn = turn.unwrap_or_else(|| lock(agent_lock));
            self.agents.with(&self.store, &agent_subject, |agent| {
                let entry = agent.encode(&agent_changes)?;
                store(&entry).inspect(|_| agent.apply(agent_changes, &entry))
            })??
        };
        slot.apply(changes, &entry);
        slot.owner = slot.owner.take().or(claims.then_some(owner));
        let place = std::ptr::from_ref(slot).addr();
        let follows_another = self.last_session.swap(place, Ordering::Relaxed) != place;
        Ok(Outcome { reply, decision, agent, ticket, follows_another })
    }

    pub fn tidy(&self) {
        self.sessions.tidy();
        self.agents.tidy();
    }
}

/// Keeps the list of approvals in step with the event, and puts a call's decision into its record.
fn note(
    batch: &Batch,
    record: &mut Record,
    event: &Event,
    reply: &mut Reply,
    changes: &[Change],
    active: &Active,
) -> Result<Option<wire::Decision>> {
    match (event, reply, &mut record.event) {
        (Event::Answer(answer), ..) => {
            anyhow::ensure!(batch.answer(answer, record.time_ms)?, "the approval is no longer waiting")
        }
        (Event::Result(_), ..) => {
            for change in changes {
                if let Change::Question(question, None) = change {
                    record.closed_approval = batch.close(&record.session, *question, wire::ApprovalState::AtHost)?;
                }
            }
        }
        (Event::Revocation(approval), ..) => batch.revoke(approval)?,
        (_, Reply::Decision(made), Some(record::Event::Call(checked))) => {
            let (asked, sealed) = (made.asked, made.sealed_arguments.take());
            let mut decision = active.stamp(std::mem::replace(made, callwarden_engine::Decision::refusal("", "")));
            decision.id = batch.next_id();
            if let (Some(asked), Some(call)) = (asked, &checked.call) {
                decision.question = decision.reason.trim_end_matches(ASK_ADVICE).trim_end().to_owned();
                checked.expires_ms = asked.expires;
                (decision.approval_id, record.closed_approval) =
                    batch.ask(&record.session, asked, call, &decision.question)?;
            }
            checked.decision = Some(wire::Decision {
                arguments_json: sealed.unwrap_or_default(),
                question: String::new(),
                ..decision.clone()
            });
            return Ok(Some(decision));
        }
        _ => {}
    }
    Ok(None)
}
