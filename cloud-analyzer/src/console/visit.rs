//! What a page works with: who is visiting, what they sent, the operations, and the ways to answer.

use askama::Template;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::SET_COOKIE;
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use callwarden_engine::{excerpt, limits};
use callwarden_runtime::now;
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use tonic::{Code, Status};

use super::Console;
use super::wording::{Count, Name, encoded};
use crate::Analyzer;
use crate::access::Actor;
use crate::service::{Operators, failed};
use crate::store::views::MINUTE;

const FORM_BYTES: usize = 64 << 10;

pub type Reply = Result<Response, Fault>;

pub struct Visit {
    pub console: Console,
    pub actor: Actor,
    operators: Operators,
}

impl FromRequestParts<Console> for Visit {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, console: &Console) -> Result<Self, Fault> {
        let actor = parts.extensions.get().cloned().ok_or(Status::unauthenticated("you are not signed in"))?;
        Ok(Self { console: console.clone(), actor, operators: Operators(console.analyzer.clone()) })
    }
}

#[derive(Template)]
#[template(path = "layout.html", config = "src/console/askama.toml")]
struct Layout<'a> {
    section: &'a str,
    actor: &'a Actor,
    /// Each section's name, path, and how many things wait in it.
    sections: [(&'a str, &'a str, u64); 8],
    content: String,
}

impl Visit {
    pub(super) fn analyzer(&self) -> &Analyzer {
        &self.operators.0
    }

    /// Runs an operation as the visitor. The operation checks their rights, and records a change.
    pub fn run<'a, M, T, F>(
        &'a self,
        operation: impl FnOnce(&'a Operators, tonic::Request<M>) -> F,
        message: M,
    ) -> BoxFuture<'a, Result<T, Fault>>
    where
        F: Future<Output = Result<tonic::Response<T>, Status>> + Send + 'a,
    {
        let mut request = tonic::Request::new(message);
        request.extensions_mut().insert(self.actor.clone());
        let reply = operation(&self.operators, request);
        Box::pin(async move { Ok(reply.await?.into_inner()) })
    }

    pub async fn page(&self, section: &str, content: impl Template) -> Reply {
        let (approvals, review) = self.analyzer().store.backlog(now()).await?;
        let sections = [
            ("Overview", "/", 0),
            ("Sessions", "/sessions", 0),
            ("Approvals", "/approvals", approvals),
            ("Review", "/review", review),
            ("Policy", "/policy", 0),
            ("Fleet", "/fleet", 0),
            ("Judges", "/judges", 0),
            ("Changes", "/changes", 0),
        ];
        Ok(Html(Layout { section, actor: &self.actor, sections, content: content.render()? }.render()?).into_response())
    }

    /// Ends a change. The notice travels in a cookie, since anyone could write one into a link.
    pub fn done(&self, next: &str, notice: &str) -> Reply {
        let notice = encoded(&super::wording::reveal(&excerpt(notice, 240)));
        let cookie = self.console.cookie("callwarden-notice", &notice, MINUTE);
        Ok(([(SET_COOKIE, cookie)], Redirect::to(next)).into_response())
    }
}

/// The query's fields and the form's, together. Names of things go in the query, where they arrive byte for byte.
pub struct Fields<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Console> for Fields<T> {
    type Rejection = Fault;

    async fn from_request(request: Request, _: &Console) -> Result<Self, Fault> {
        let (Parts { uri, .. }, body) = request.into_parts();
        let fields = [uri.query().unwrap_or_default().as_bytes(), b"&", &read_form(&uri, body).await?].concat();
        let unreadable = |error| Fault::new(StatusCode::BAD_REQUEST, format!("The request cannot be read: {error}."));
        serde_urlencoded::from_bytes(&fields).map(Self).map_err(unreadable)
    }
}

pub async fn read_form(uri: &Uri, body: Body) -> Result<Bytes, Fault> {
    // Encoding can triple a policy's size.
    let limit = FORM_BYTES + if uri.path().starts_with("/policy/editor") { 3 * limits::POLICY_BYTES } else { 0 };
    let too_long = |_| Fault::new(StatusCode::PAYLOAD_TOO_LARGE, format!("This form may have {limit} bytes at most."));
    axum::body::to_bytes(body, limit).await.map_err(too_long)
}

#[derive(Template)]
#[template(path = "fault.html", config = "src/console/askama.toml")]
pub struct Fault {
    pub status: StatusCode,
    pub message: String,
}

impl Fault {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn missing(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        let code = match status.code() {
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::FailedPrecondition => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(code, status.message())
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        failed(error).into()
    }
}

impl From<askama::Error> for Fault {
    fn from(error: askama::Error) -> Self {
        anyhow::Error::new(error).into()
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        (self.status, Html(self.to_string())).into_response()
    }
}
