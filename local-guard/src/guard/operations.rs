//! What operators and the analyzer do to sessions and agents.

use anyhow::Result;
use callwarden_engine::{Answer, Event, Grant, Key, LedgerChange, Session};
use callwarden_proto::v1::{Approval, ApprovalState, Ruling, ruling};
use callwarden_runtime::{millis, now};
use tokio::task::block_in_place;

use super::{Fault, Guard, Submission};
use crate::states::Slot;
use crate::store::{lock, subject_of};

const IN_USE_MS: u64 = 10_000;

impl Guard {
    fn approval(&self, id: &str) -> Result<(Approval, Key), Fault> {
        let unknown = || Fault::Invalid(format!("there is no approval {id}; `callwarden approvals` lists them"));
        block_in_place(|| self.store.approval(id.trim(), now()))?.ok_or_else(unknown)
    }

    pub async fn answer(&self, ruling: Ruling) -> Result<Approval, Fault> {
        let (approval, question) = self.approval(&ruling.approval_id)?;
        callwarden_wire::check_ruling(&approval, &ruling, now()).map_err(Fault::Invalid)?;
        let grant = match ruling.grant.filter(|_| ruling.approve) {
            Some(ruling::Grant::Session(true)) => Some(Grant { until: u64::MAX, agent: false }),
            Some(ruling::Grant::UntilMs(until)) => Some(Grant { until, agent: true }),
            _ => None,
        };
        let answer = Answer { question, approval: approval.id.clone(), approved: ruling.approve, grant };
        self.settle(&approval, Event::Answer(answer), &ruling.author).await
    }

    pub async fn revoke(&self, id: &str) -> Result<Approval, Fault> {
        let (approval, _) = self.approval(id)?;
        if approval.state() != ApprovalState::Approved || approval.grant_until_ms <= now() {
            return Err(Fault::Invalid(format!("approval {} has no grant in force", approval.id)));
        }
        self.settle(&approval, Event::Revocation(approval.id.clone()), "").await
    }

    async fn settle(&self, approval: &Approval, event: Event, author: &str) -> Result<Approval, Fault> {
        self.submit(Submission::by_operator(&approval.session, &event, author)).await?;
        block_in_place(|| self.store.sync())?;
        self.recorded.notify_one();
        self.answered.notify_waiters();
        Ok(self.approval(&approval.id)?.0)
    }

    /// Applies the operator's or the analyzer's event to a session and all its sub-agents, durably.
    pub async fn submit_to_family(&self, session: &str, event: &Event, author: &str) -> Result<(), Fault> {
        let (mut family, mut done) = (vec![session.to_owned()], std::collections::HashSet::new());
        while let Some(session) = family.pop() {
            let submission = Submission::by_operator(&session, event, author);
            let apply =
                |slot: &mut Slot<Session>| self.handle(slot, submission, None).map(|_| slot.state.children().to_vec());
            let children = self.in_session(&session, true, apply).await?;
            done.insert(session);
            family.extend(children.into_iter().filter(|child| !done.contains(child)));
        }
        Ok(block_in_place(|| self.store.sync())?)
    }

    pub fn change_agent(&self, subject: &str, change: LedgerChange) -> Result<()> {
        let _turn = lock(self.agent_locks.of(subject));
        self.agents.with(&self.store, subject, |agent| {
            let changes = vec![change];
            let entry = agent.encode(&changes)?;
            self.store.write(|batch| batch.journal(subject, &entry)).map(|()| agent.apply(changes, &entry))
        })?
    }

    pub async fn erase(&self, session: &str) -> Result<(), Fault> {
        let (_turn, subject) = (self.session_locks.of(session).lock().await, subject_of(session));
        self.sessions.forget(&subject);
        Ok(block_in_place(|| self.store.erase(session, &subject))?)
    }

    /// Deletes the state of sessions that have been silent for too long, and of the longest silent while all together
    /// are too large. One that is restricted, or was in use a moment ago, stays.
    pub async fn forget_quiet_sessions(&self) -> Result<()> {
        let (time, cap) = (now(), self.settings.state_megabytes.saturating_mul(1 << 20));
        let expired = time.saturating_sub(millis(self.settings.forget_sessions_after));
        let is_due = |changed| changed < expired || (self.store.state_bytes() > cap && changed + IN_USE_MS < time);
        let mut after = 0;
        loop {
            let page = block_in_place(|| self.store.quiet_sessions(after))?;
            let Some((_, last, _)) = page.last() else { return Ok(()) };
            after = *last;
            for (session, last, changed) in page {
                if !is_due(changed) {
                    return Ok(());
                }
                let (_turn, subject) = (self.session_locks.of(&session).lock().await, subject_of(&session));
                let is_restricted =
                    self.sessions.with(&self.store, &subject, |slot| slot.state.restrictions(time).count() > 0);
                // A state that is damaged stays, and goes on denying.
                if is_restricted.is_ok_and(|is| !is) && self.store.write(|batch| batch.forget(&subject, last))? {
                    self.sessions.forget(&subject);
                }
                tokio::task::yield_now().await;
            }
        }
    }
}
