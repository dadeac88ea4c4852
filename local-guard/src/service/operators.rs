//! The service for people: status, approvals, grants, restrictions and the audit trail.

use std::sync::Arc;

use callwarden_engine::Event;
use callwarden_proto::v1::{
    Approval, ExplainRequest, Explanation, GuardStatus, GuardStatusRequest, LiftRequest, LiftResponse,
    ListApprovalsRequest, ListApprovalsResponse, ListDecisionsRequest, ListDecisionsResponse, ListRestrictionsRequest,
    ListRestrictionsResponse, RevokeGrantRequest, Ruling, operator_server, record,
};
use callwarden_runtime::{now, socket};
use callwarden_wire::restriction_to;
use tokio::task::block_in_place;
use tonic::{Request, Response, Status};

use crate::guard::{Fault, Guard};
use crate::store::lock;

const MOST_DECISIONS: u32 = 100_000;
const RECENT_MS: u64 = 60_000;

pub struct Operators(pub Arc<Guard>);

/// Runs work on the store, which can take long, off the threads that decide calls.
fn stored<T>(work: impl FnOnce() -> anyhow::Result<T>) -> Result<T, Status> {
    Ok(block_in_place(work).map_err(Fault::from)?)
}

#[tonic::async_trait]
impl operator_server::Operator for Operators {
    async fn get_status(&self, _: Request<GuardStatusRequest>) -> Result<Response<GuardStatus>, Status> {
        let Guard { store, policies, link, failure, .. } = &*self.0;
        let (active, (failed, cause)) = (policies.active(), lock(failure).clone());
        Ok(Response::new(GuardStatus {
            guard: link.pin().id,
            policy_version: active.version,
            policy_digest: active.policy.digest().to_owned(),
            policy_source: active.source.clone(),
            policy_error: policies.error(),
            observe_only: active.policy.observe_only(),
            spooled: if link.is_configured() { stored(|| store.spooled())? } else { 0 },
            shed: stored(|| store.meta("shed"))?.unwrap_or(0),
            analyzer_configured: link.is_configured(),
            analyzer_connected: link.is_connected(),
            analyzer_fault: lock(&link.fault).clone(),
            failure: if now() < failed + RECENT_MS { cause } else { String::new() },
        }))
    }

    async fn list_approvals(
        &self,
        request: Request<ListApprovalsRequest>,
    ) -> Result<Response<ListApprovalsResponse>, Status> {
        Ok(ListApprovalsResponse { approvals: stored(|| self.0.store.approvals(request.get_ref().filter(), now()))? }
            .into())
    }

    async fn answer_approval(&self, request: Request<Ruling>) -> Result<Response<Approval>, Status> {
        let author = socket::author(&request);
        Ok(self.0.answer(Ruling { author, ..request.into_inner() }).await?.into())
    }

    async fn revoke_grant(&self, request: Request<RevokeGrantRequest>) -> Result<Response<Approval>, Status> {
        Ok(self.0.revoke(&request.get_ref().id).await?.into())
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
        self.0.submit_to_family(session, &Event::Lift, &socket::author(&request)).await?;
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
