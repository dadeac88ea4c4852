//! Who is calling, whether they may, and the record of what they change.

use std::sync::Arc;

use anyhow::Result;
use callwarden_runtime::tls::{self, PublicKey};
use callwarden_runtime::{now, socket};
use rustls::server::ParsedCertificate;
use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Status};

use super::{Reply, failed};
use crate::Analyzer;
use crate::access::{self, Actor, Rights};

pub const REVOKED: &str = "this guard was revoked; it must join again";

/// The id in a guard's certificate. A guard on the Unix socket has none, and is trusted as the analyzer's own user is.
#[derive(Clone)]
pub struct Certified(pub String);

fn is_local<T>(request: &Request<T>) -> bool {
    request.extensions().get::<UdsConnectInfo>().is_some()
}

/// TLS has checked that the cluster issued the certificate, and that the peer has its key.
pub fn certified_key<T>(request: &Request<T>) -> Result<PublicKey, Status> {
    let key = |chain: Arc<Vec<_>>| {
        let info = ParsedCertificate::try_from(chain.first()?).ok()?.subject_public_key_info();
        info.last_chunk().copied()
    };
    request
        .peer_certs()
        .and_then(key)
        .ok_or_else(|| Status::unauthenticated("a guard needs its certificate; see `callwarden join`"))
}

pub fn admit_guard(analyzer: &Analyzer, mut request: Request<()>) -> Result<Request<()>, Status> {
    if !is_local(&request) {
        let id = tls::guard_id(&certified_key(&request)?);
        if analyzer.latest().revoked.contains(&id) {
            return Err(Status::permission_denied(REVOKED));
        }
        request.extensions_mut().insert(Certified(id));
    }
    Ok(request)
}

pub fn admit_operator(analyzer: &Analyzer, mut request: Request<()>) -> Result<Request<()>, Status> {
    let actor = if is_local(&request) {
        Some(Actor { name: socket::author(&request), rights: Rights::Admin, token: None })
    } else {
        let header = request.metadata().get("authorization").and_then(|value| value.to_str().ok()?.split_once(' '));
        header.and_then(|(_, token)| analyzer.actor(&access::hash(token)))
    };
    let unknown = || Status::unauthenticated("the token is unknown, expired or revoked, or is only for joining");
    request.extensions_mut().insert(actor.ok_or_else(unknown)?);
    Ok(request)
}

/// The services for people. Each request carries its [`Actor`] as an extension.
#[derive(Clone)]
pub struct Operators(pub Arc<Analyzer>);

pub fn permitted<T>(request: &Request<T>, needed: Rights) -> Result<Actor, Status> {
    match request.extensions().get::<Actor>() {
        Some(actor) if actor.rights >= needed => Ok(actor.clone()),
        Some(actor) => {
            Err(Status::permission_denied(format!("this needs {needed} rights, and yours are {}", actor.rights)))
        }
        None => Err(Status::unauthenticated("the request names nobody")),
    }
}

/// Answers a request that every actor may make.
pub async fn read<T>(work: impl Future<Output = Result<T>>) -> Reply<T> {
    Ok(work.await.map_err(failed)?.into())
}

impl Operators {
    /// Records the change before it is made, and its outcome after. In a task of its own, so that a caller who hangs
    /// up cannot leave it half made. `work` is given the request and its author.
    pub(super) async fn change<M, T, F>(
        &self,
        needed: Rights,
        action: String,
        request: Request<M>,
        work: impl FnOnce(Arc<Analyzer>, M, String) -> F,
    ) -> Reply<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (author, analyzer) = (permitted(&request, needed)?.name, self.0.clone());
        let work = work(analyzer.clone(), request.into_inner(), author.clone());
        let recorded = async move {
            let id = analyzer.store.add_change(&author, &action, "", now()).await?;
            let outcome = work.await;
            analyzer
                .store
                .end_change(id, &outcome.as_ref().map_or_else(ToString::to_string, |_| "done".to_owned()))
                .await?;
            outcome
        };
        Ok(tokio::spawn(recorded).await.map_err(Into::into).flatten().map_err(failed)?.into())
    }
}
