//! The service for running the fleet.

use callwarden_proto::v1::{self as wire, fleet_server};
use callwarden_runtime::now;
use callwarden_wire::wording::Labelled;
use tonic::Request;

use super::Reply;
use super::gate::{Operators, permitted, read};
use crate::access::Rights::{Admin, Reviewer, Viewer};

#[tonic::async_trait]
impl fleet_server::Fleet for Operators {
    async fn list_guards(&self, request: Request<wire::ListGuardsRequest>) -> Reply<wire::Guards> {
        read(async { Ok(wire::Guards { guards: self.0.members(request.into_inner().labels).await? }) }).await
    }

    async fn label_guard(&self, request: Request<wire::LabelGuardRequest>) -> Reply<wire::Member> {
        let action = format!("label guard {}{}", request.get_ref().guard, request.get_ref().labels.written_after(" "));
        self.change(Admin, action, request, async |analyzer, it, _| analyzer.label_guard(&it.guard, it.labels).await)
            .await
    }

    async fn revoke_guard(&self, request: Request<wire::GuardRequest>) -> Reply<wire::Member> {
        let action = format!("revoke guard {}", request.get_ref().guard);
        self.change(Admin, action, request, async |analyzer, it, _| analyzer.revoke_guard(&it.guard).await).await
    }

    async fn rotate_key(&self, request: Request<wire::RotateKeyRequest>) -> Reply<wire::Delivery> {
        self.change(Admin, "rotate the policy key".into(), request, async |analyzer, _, _| analyzer.rotate_key().await)
            .await
    }

    async fn list_quarantines(&self, _: Request<wire::ListQuarantinesRequest>) -> Reply<wire::Quarantines> {
        read(self.0.store.quarantines()).await
    }

    async fn start_quarantine(&self, request: Request<wire::Quarantine>) -> Reply<wire::Delivery> {
        let action = format!("quarantine {} {}", request.get_ref().kind, request.get_ref().name);
        self.change(Reviewer, action, request, async |analyzer, it, by| analyzer.set_quarantine(it, true, &by).await)
            .await
    }

    async fn lift_quarantine(&self, request: Request<wire::Quarantine>) -> Reply<wire::Delivery> {
        let action = format!("lift the quarantine of {} {}", request.get_ref().kind, request.get_ref().name);
        self.change(Admin, action, request, async |analyzer, it, by| analyzer.set_quarantine(it, false, &by).await)
            .await
    }

    async fn list_approvals(&self, request: Request<wire::ListApprovalsRequest>) -> Reply<wire::ListApprovalsResponse> {
        let approvals = self.0.store.approvals(request.get_ref().filter(), now());
        read(async { Ok(wire::ListApprovalsResponse { approvals: approvals.await? }) }).await
    }

    async fn answer_approval(&self, request: Request<wire::Ruling>) -> Reply<wire::Approval> {
        let wire::Ruling { approval_id, approve, grant, .. } = request.get_ref();
        let answer = match (approve, grant) {
            (false, _) => "reject",
            (true, None) => "approve",
            (true, Some(_)) => "approve and grant",
        };
        let action = format!("{answer} {approval_id}");
        self.change(Reviewer, action, request, async |analyzer, it, author| {
            analyzer.answer(wire::Ruling { author, ..it }).await
        })
        .await
    }

    async fn revoke_grant(&self, request: Request<wire::RevokeGrantRequest>) -> Reply<wire::Approval> {
        let action = format!("revoke the grant of {}", request.get_ref().id);
        self.change(Reviewer, action, request, async |analyzer, it, _| analyzer.revoke_grant(&it.id).await).await
    }

    async fn lift_restrictions(&self, request: Request<wire::SessionRequest>) -> Reply<wire::Delivery> {
        let action = format!("lift the restrictions on session {}", request.get_ref().session);
        self.change(Reviewer, action, request, async |analyzer, it, _| analyzer.lift(it).await).await
    }

    async fn erase_session(&self, request: Request<wire::SessionRequest>) -> Reply<wire::Delivery> {
        let action = format!("erase session {}", request.get_ref().session);
        self.change(Admin, action, request, async |analyzer, it, _| analyzer.erase(it).await).await
    }

    async fn create_token(&self, request: Request<wire::Token>) -> Reply<wire::NewToken> {
        let wire::Token { name, rights, labels, .. } = request.get_ref();
        let action = format!("create the {rights} token {name}{}", labels.written_after(" for "));
        self.change(Admin, action, request, async |analyzer, it, by| analyzer.create_token(it, &by).await).await
    }

    async fn list_tokens(&self, request: Request<wire::ListTokensRequest>) -> Reply<wire::Tokens> {
        permitted(&request, Admin)?;
        let tokens = self.0.store.tokens(now());
        read(async { Ok(wire::Tokens { tokens: tokens.await?.into_iter().map(|(_, token)| token).collect() }) }).await
    }

    async fn revoke_token(&self, request: Request<wire::RevokeTokenRequest>) -> Reply<wire::Token> {
        let action = format!("revoke token {}", request.get_ref().id);
        self.change(Admin, action, request, async |analyzer, it, _| analyzer.revoke_token(&it.id).await).await
    }

    async fn create_sign_in_link(&self, request: Request<wire::SignInLinkRequest>) -> Reply<wire::SignInLink> {
        let (actor, action) = (permitted(&request, Viewer)?, "create a sign-in link".into());
        self.change(Viewer, action, request, async move |analyzer, _, _| analyzer.sign_in_link(&actor).await).await
    }

    async fn list_changes(&self, request: Request<wire::ListChangesRequest>) -> Reply<wire::Changes> {
        read(async { Ok(wire::Changes { changes: self.0.store.changes(request.get_ref().limit.min(100_000)).await? }) })
            .await
    }
}
