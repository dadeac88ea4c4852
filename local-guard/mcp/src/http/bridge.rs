//! Carries a stdio client's messages to an HTTP server, and does what that transport asks of a client.

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::http::header::ACCEPT;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use futures::StreamExt;
use tokio::sync::mpsc::{Receiver, Sender};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::headers::{self, LAST_EVENT, SESSION, VERSION};
use super::upstream::{Reply, failure};
use crate::json::Object;
use crate::message::{Fault, Id, Message};
use crate::stdio::GRACE;
use crate::{Proxy, Upstream};

const RETRY: Duration = Duration::from_secs(1);

struct Bridge {
    upstream: Upstream,
    received: Sender<Result<Message, Fault>>,
    /// What the legacy era's handshake settles.
    session: OnceLock<HeaderValue>,
    version: OnceLock<HeaderValue>,
    expired: CancellationToken,
}

/// Where a stream has got to.
#[derive(Default)]
struct Position {
    id: Option<HeaderValue>,
    retry: Option<Duration>,
}

pub async fn bridge(
    proxy: Arc<Proxy>,
    upstream: Upstream,
    mut messages: Receiver<Message>,
    received: Sender<Result<Message, Fault>>,
) -> Result<ExitCode> {
    let (session, version, expired) = Default::default();
    let bridge = Arc::new(Bridge { upstream, received, session, version, expired });
    let (mut requests, mut watching) = (JoinSet::new(), JoinSet::new());
    let mut open: HashMap<Id, AbortHandle> = HashMap::new();
    while let Some(Some(message)) = bridge.expired.run_until_cancelled(messages.recv()).await {
        while let Some(ended) = requests.try_join_next() {
            ended.ok().and_then(|id| open.remove(&id));
        }
        let headers = headers::of(&proxy, &message);
        if let Some(request) = message.cancels().and_then(|id| open.remove(&id)) {
            // In the modern era, closing the stream is the cancellation.
            request.abort();
        }
        match message.request_id().cloned() {
            Some(id) if message.is("initialize") => drop(bridge.clone().request(id, headers, message).await),
            Some(id) => drop(open.insert(id.clone(), requests.spawn(bridge.clone().request(id, headers, message)))),
            None if message.cancels().is_some() && bridge.version.get().is_none() => {}
            // Sent before the next message, which may depend on it.
            None => {
                let is_ready = message.is("notifications/initialized");
                bridge.send(Method::POST, headers, Some(message)).await;
                if is_ready {
                    watching.spawn(bridge.clone().watch());
                }
            }
        }
    }
    let _ = timeout(GRACE, requests.join_all()).await;
    // To a stdio client this is a server that has ended, which it knows how to start again.
    ensure!(!bridge.expired.is_cancelled(), "the server has ended its session; connect again");
    if bridge.session.get().is_some() {
        let _ = timeout(GRACE, bridge.send(Method::DELETE, HeaderMap::new(), None)).await;
    }
    Ok(ExitCode::SUCCESS)
}

impl Bridge {
    async fn send(&self, method: Method, own: HeaderMap, message: Option<Message>) -> Reply {
        let settled = [(SESSION, &self.session), (VERSION, &self.version)].into_iter();
        let mut headers: HeaderMap = settled.filter_map(|(name, value)| Some((name, value.get()?.clone()))).collect();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.extend(own);
        let has_session = method == Method::POST && headers.contains_key(SESSION);
        let reply = self.upstream.send(method, headers, message).await;
        if has_session && reply.status == StatusCode::NOT_FOUND {
            self.expired.cancel();
        }
        reply
    }

    /// The client gets a response, whatever happens.
    async fn request(self: Arc<Self>, id: Id, headers: HeaderMap, message: Message) -> Id {
        let is_handshake = message.is("initialize");
        let mut reply = self.send(Method::POST, headers, Some(message)).await;
        if let Some(session) = reply.headers.get(SESSION).filter(|_| is_handshake && reply.status.is_success()) {
            self.session.get_or_init(|| session.clone());
        }
        let mut position = Position::default();
        let response = loop {
            let is_resumable = reply.is_stream && self.version.get().is_some();
            if let Some(response) = self.follow(reply, &mut position, Some(&id)).await {
                break Some(response);
            }
            if !is_resumable || position.id.is_none() {
                break failure(Some(&id), "its stream ended early");
            }
            reply = self.resume(&position).await;
        };
        let version = |it: &Message| it.fields.get::<Object>("result")?.get::<String>("protocolVersion")?.parse().ok();
        if let Some(version) = response.as_ref().filter(|_| is_handshake).and_then(version) {
            self.version.get_or_init(|| version);
        }
        if let Some(response) = response {
            let _ = self.received.send(Ok(response)).await;
        }
        id
    }

    /// The legacy era's stream for what the server says unasked.
    async fn watch(self: Arc<Self>) {
        let mut position = Position::default();
        let mut reply = self.send(Method::GET, HeaderMap::new(), None).await;
        while reply.is_stream || reply.status == StatusCode::BAD_GATEWAY {
            self.follow(reply, &mut position, None).await;
            reply = self.resume(&position).await;
        }
    }

    async fn resume(&self, position: &Position) -> Reply {
        sleep(position.retry.unwrap_or(RETRY)).await;
        self.send(Method::GET, position.id.iter().map(|id| (LAST_EVENT, id.clone())).collect(), None).await
    }

    /// Passes on a reply's messages, until the response to `request`, which it returns.
    async fn follow(&self, mut reply: Reply, position: &mut Position, request: Option<&Id>) -> Option<Message> {
        while let Some(event) = reply.events.next().await {
            position.id = event.id.and_then(|id| id.parse().ok()).or(position.id.take());
            position.retry = event.retry.or(position.retry);
            match event.message {
                Some(message) if message.method.is_none() && message.id.is_none() => {}
                Some(message) if message.method.is_none() && message.id.as_ref() == request => return Some(message),
                Some(message) => self.received.send(Ok(message)).await.ok()?,
                None => {}
            }
        }
        None
    }
}
