//! Guards get their certificates here.

use std::sync::Arc;

use callwarden_proto::v1::{JoinRequest, Membership, RenewRequest, enrolment_server};
use callwarden_runtime::tls::{self, PublicKey};
use callwarden_runtime::{millis, now};
use tonic::{Request, Status};

use super::gate::{REVOKED, certified_key};
use super::{Reply, failed};
use crate::{Analyzer, access};

pub(super) struct Enrolment(pub Arc<Analyzer>);

impl Enrolment {
    async fn certify(&self, key: &PublicKey) -> Reply<Membership> {
        let (analyzer, lifetime) = (&self.0, self.0.settings.certificate_lifetime);
        let expires_ms = now() + millis(lifetime);
        if !analyzer.store.certify(&tls::guard_id(key), expires_ms).await.map_err(failed)? {
            return Err(Status::permission_denied(REVOKED));
        }
        let certificate = analyzer.keys.certify(key, lifetime).map_err(failed)?;
        let policy_key = analyzer.refresh().await.map_err(failed)?.signer.key().to_string();
        Ok(Membership { certificate, renew_ms: now() + millis(lifetime) / 3, policy_key, expires_ms }.into())
    }
}

#[tonic::async_trait]
impl enrolment_server::Enrolment for Enrolment {
    async fn join(&self, request: Request<JoinRequest>) -> Reply<Membership> {
        let JoinRequest { token, public_key, former_guard } = request.into_inner();
        let key = PublicKey::try_from(public_key).map_err(|_| Status::invalid_argument("the key must be Ed25519"))?;
        let (store, guard) = (&self.0.store, tls::guard_id(&key));
        let token = store.enrol(&access::hash(&token), &guard, now()).await.map_err(failed)?.ok_or_else(|| {
            Status::unauthenticated(
                "the token is unknown, expired or used up; `callwarden fleet invite` makes a new one",
            )
        })?;
        let membership = self.certify(&key).await?;
        store.succeed(&former_guard, &guard).await.map_err(failed)?;
        let author = format!("{} (token {})", token.author, token.id);
        store.add_change(&author, &format!("enrol guard {guard}"), "done", now()).await.map_err(failed)?;
        Ok(membership)
    }

    async fn renew(&self, request: Request<RenewRequest>) -> Reply<Membership> {
        self.certify(&certified_key(&request)?).await
    }
}
