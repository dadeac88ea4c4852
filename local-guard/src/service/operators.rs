//! The service for people: status, approvals, grants, restrictions and the audit trail.

use std::sync::Arc;

use callwarden_engine::{Answer, Event, Grant, Key};
use callwarden_proto::v1::answer_approval_request::Grant as Wanted;
use callwarden_proto::v1::{
    AnswerApprovalRequest, Approval, ApprovalState, ExplainRequest, Explanation, GuardStatus, GuardStatusRequest,
    LiftRequest, LiftResponse, ListApprovalsRequest, ListApprovalsResponse, ListDecisionsRequest,
    ListDecisionsResponse, ListRestrictionsRequest, ListRestrictionsResponse, RevokeGrantRequest, operator_server,
    record,
};
use callwarden_runtime::now;
use callwarden_wire::restriction_to;
use tokio::task::block_in_place;
use tonic::{Request, Response, Status};

use crate::guard::{Fault, Guard, Submission};

const MOST_DECISIONS: u32 = 100_000;

pub struct Operators(pub Arc<Guard>);

/// Runs work on the store, which can take long, off the threads that decide calls.
fn stored<T>(work: impl FnOnce() -> anyhow::Result<T>) -> Result<T, Status> {
    Ok(block_in_place(work).map_err(Fault::from)?)
}

impl Operators {
    fn approval(&self, id: &str) -> Result<(Approval, Key), Status> {
        let unknown = || Status::not_found(format!("there is no approval {id}; `callwarden approvals` lists them"));
        stored(|| self.0.store.approval(id.trim(), now()))?.ok_or_else(unknown)
    }

    async fn apply(&self, approval: &Approval, event: Event) -> Result<Response<Approval>, Status> {
        self.0
            .submit(Submission { caller: None, session: &approval.session, event: &event, traceparent: String::new() })
            .await?;
        stored(|| self.0.store.sync())?;
        self.0.answered.notify_waiters();
        Ok(self.approval(&approval.id)?.0.into())
    }
}

#[tonic::async_trait]
impl operator_server::Operator for Operators {
    async fn get_status(&self, _: Request<GuardStatusRequest>) -> Result<Response<GuardStatus>, Status> {
        let Guard { store, policies, link, .. } = &*self.0;
        let active = policies.active();
        Ok(Response::new(GuardStatus {
            guard: store.id.clone(),
            policy_version: active.version,
            policy_digest: active.policy.digest().to_owned(),
            policy_source: active.source.clone(),
            policy_error: policies.error(),
            observe_only: active.policy.observe_only(),
            spooled: if link.is_configured() { stored(|| store.spooled())? } else { 0 },
            shed: stored(|| store.meta("shed"))?.unwrap_or(0),
            analyzer_configured: link.is_configured(),
            analyzer_connected: link.is_connected(),
        }))
    }

    async fn list_approvals(
        &self,
        request: Request<ListApprovalsRequest>,
    ) -> Result<Response<ListApprovalsResponse>, Status> {
        Ok(ListApprovalsResponse { approvals: stored(|| self.0.store.approvals(request.get_ref().filter(), now()))? }
            .into())
    }

    async fn answer_approval(&self, request: Request<AnswerApprovalRequest>) -> Result<Response<Approval>, Status> {
        let request = request.into_inner();
        let (approval, question) = self.approval(&request.id)?;
        let closed = |how| Err(Status::failed_precondition(format!("approval {} {how}", approval.id)));
        match approval.state() {
            ApprovalState::Waiting => {}
            ApprovalState::Approved => return closed("was already approved"),
            ApprovalState::Rejected => return closed("was already rejected"),
            ApprovalState::AtHost => return closed("was answered by the agent's own user"),
            _ => return closed("has expired, and the call is denied"),
        }
        let grant = match request.grant.filter(|_| request.approve) {
            Some(Wanted::Session(true)) => Some(Grant { until: u64::MAX, agent: false }),
            Some(Wanted::UntilMs(until)) if until <= now() => {
                return Err(Status::invalid_argument("the grant would end in the past"));
            }
            Some(Wanted::UntilMs(until)) => Some(Grant { until, agent: true }),
            _ => None,
        };
        self.apply(
            &approval,
            Event::Answer(Answer { question, approval: approval.id.clone(), approved: request.approve, grant }),
        )
        .await
    }

    async fn revoke_grant(&self, request: Request<RevokeGrantRequest>) -> Result<Response<Approval>, Status> {
        let (approval, _) = self.approval(&request.get_ref().id)?;
        if approval.grant_until_ms <= now() {
            return Err(Status::failed_precondition(format!("approval {} has no grant in force", approval.id)));
        }
        self.apply(&approval, Event::Revocation(approval.id.clone())).await
    }

    async fn list_restrictions(
        &self,
        request: Request<ListRestrictionsRequest>,
    ) -> Result<Response<ListRestrictionsResponse>, Status> {
        let listed = self.0.in_session(&request.get_ref().session, true, |slot| {
            Ok(slot.state.restrictions(now()).cloned().map(restriction_to).collect())
        });
        Ok(ListRestrictionsResponse { restrictions: listed.await? }.into())
    }

    async fn lift_restrictions(&self, request: Request<LiftRequest>) -> Result<Response<LiftResponse>, Status> {
        let session = &request.get_ref().session;
        let lifted = self
            .0
            .in_session(session, true, |slot| Ok(slot.owner.as_ref().map(|_| slot.state.liftable(now()))))
            .await?;
        let lifted = lifted.ok_or_else(|| Status::not_found(format!("there is no session {session}")))?;
        self.0.submit_to_family(session, &Event::Lift).await?;
        Ok(LiftResponse { lifted: lifted as u32 }.into())
    }

    async fn list_decisions(
        &self,
        request: Request<ListDecisionsRequest>,
    ) -> Result<Response<ListDecisionsResponse>, Status> {
        let request = request.get_ref();
        let records =
            stored(|| self.0.store.decisions(&request.session, request.verdict(), request.limit.min(MOST_DECISIONS)))?;
        Ok(ListDecisionsResponse { records }.into())
    }

    async fn explain(&self, request: Request<ExplainRequest>) -> Result<Response<Explanation>, Status> {
        let id = request.get_ref().id.trim();
        let unknown = || Status::not_found(format!("there is no decision {id}; `callwarden log` lists them"));
        let record = stored(|| self.0.store.decision(id))?.ok_or_else(unknown)?;
        let approval_id = match &record.event {
            Some(record::Event::Call(call)) => call.decision.as_ref().map_or("", |decision| &decision.approval_id),
            _ => "",
        };
        let approval = stored(|| self.0.store.approval(approval_id, now()))?.map(|(approval, _)| approval);
        Ok(Explanation { record: Some(record), approval }.into())
    }
}
