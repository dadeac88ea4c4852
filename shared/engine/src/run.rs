//! One session held in memory, for replays, policy tests and judges.

use crate::{Event, Keyer, Ledger, Millis, Policy, Quarantines, Reply, Scene, Session, Step, step};

pub struct Run<'a> {
    policy: &'a Policy,
    id: &'a str,
    role: &'a str,
    session: Session,
    agent: Ledger,
    quarantines: Quarantines,
    hindsight: bool,
}

impl<'a> Run<'a> {
    pub fn new(policy: &'a Policy, id: &'a str, role: &'a str) -> Self {
        let (session, agent, quarantines) = Default::default();
        Self { policy, id, role, session, agent, quarantines, hindsight: false }
    }

    /// See [`Scene::hindsight`].
    pub fn with_hindsight(self) -> Self {
        Self { hindsight: true, ..self }
    }

    /// The session of a sub-agent that this one starts.
    pub fn child(&self, id: &'a str) -> Self {
        Self {
            id,
            session: self.session.inheritance(),
            agent: self.agent.clone(),
            quarantines: Quarantines::default(),
            ..*self
        }
    }

    pub fn feed(&mut self, event: &Event, now: Millis) -> Reply {
        self.feed_and_record(event, now).0
    }

    /// Also returns the event in the form that a guard stores.
    pub fn feed_and_record(&mut self, event: &Event, now: Millis) -> (Reply, Event) {
        let scene = Scene {
            policy: self.policy,
            keys: &Keyer::default(),
            id: self.id,
            role: self.role,
            session: &self.session,
            agent: &self.agent,
            agent_name: "",
            quarantines: &self.quarantines,
            now,
            hindsight: self.hindsight,
            own_paths: &[],
            disk: &|_| None,
        };
        let Step { reply, record, changes, agent_changes } = step(&scene, event);
        changes.into_iter().for_each(|change| self.session.apply(change));
        agent_changes.into_iter().for_each(|change| self.agent.apply(change));
        (reply, record)
    }
}
