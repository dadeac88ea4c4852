//! Serves clients over HTTP. Each request goes to the server as one request, so its sessions and streams stay its own.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures::{FutureExt, StreamExt, stream};
use moka::sync::Cache;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;

use super::answer::{Answer, Piece, json, streamed};
use super::headers::{self, ARGUMENT, SESSION};
use super::upstream::has_type;
use crate::call::Waiting;
use crate::link::{Admission, Link, Route};
use crate::message::{Fault, HEADER_MISMATCH, Id, MESSAGE_BYTES, Message, TOO_LARGE};
use crate::proxy::memory;
use crate::{Proxy, Upstream};

/// Beside those that start with `mcp-`. Any other might change how the other side reads the body.
const TO_SERVER: [&str; 7] =
    ["accept", "authorization", "baggage", "last-event-id", "traceparent", "tracestate", "user-agent"];
const TO_CLIENT: [&str; 3] = ["allow", "retry-after", "www-authenticate"];

struct Listener {
    proxy: Arc<Proxy>,
    upstream: Upstream,
    /// By the legacy era's session id. A request with none is a link of its own.
    links: Cache<HeaderValue, Arc<Link>>,
    /// The links of calls outside a session, by request id, for a cancellation to find them.
    lone_calls: Cache<Id, Weak<Link>>,
}

/// Serves `/mcp` until `stop` is cancelled.
pub async fn listen(proxy: Arc<Proxy>, upstream: Upstream, address: SocketAddr, stop: CancellationToken) -> Result<()> {
    ensure!(address.ip().is_loopback(), "--listen takes only a loopback address, such as 127.0.0.1:{}", address.port());
    let socket = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("listening at http://{}/mcp", socket.local_addr()?);
    let listener = Arc::new(Listener { proxy, upstream, links: memory(), lone_calls: memory() });
    let router = Router::new().route("/mcp", axum::routing::any(handle)).with_state(listener);
    let socket = socket.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(stop.run_until_cancelled(axum::serve(socket, router).into_future()).await.unwrap_or(Ok(()))?)
}

async fn handle(State(listener): State<Arc<Listener>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let refuse = |status, reason| json(status, Fault::invalid(reason).response(None));
    if !is_local(&head.headers) {
        return refuse(StatusCode::FORBIDDEN, "its Host or Origin is not this machine");
    }
    let new = || Link::new(listener.proxy.clone());
    let link = head.headers.get(SESSION).map_or_else(new, |id| listener.links.get_with_by_ref(id, new));
    let exchange = Exchange { listener, link, headers: passed(&head.headers, &TO_SERVER) };
    match head.method {
        Method::GET | Method::DELETE => exchange.relay(head.method, None).await.into_response().await,
        Method::POST if !has_type(&head.headers, "application/json") => {
            refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, "its Content-Type must be application/json")
        }
        Method::POST => match axum::body::to_bytes(body, MESSAGE_BYTES).await.map(|body| Message::parse(&body)) {
            Ok(Ok(message)) => exchange.post(message).await,
            Ok(Err(fault)) => json(StatusCode::BAD_REQUEST, fault.response(None)),
            Err(_) => refuse(StatusCode::PAYLOAD_TOO_LARGE, TOO_LARGE),
        },
        _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    }
}

/// A web page can reach a loopback address, also under a name of its own that it points there.
fn is_local(headers: &HeaderMap) -> bool {
    let is_loopback = |authority: Option<&str>| {
        authority.and_then(|text| text.parse::<Authority>().ok()).is_some_and(|authority| {
            let host = authority.host().trim_matches(['[', ']']);
            host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        })
    };
    let mut origins = headers.get_all(ORIGIN).iter().map(|origin| Some(origin.to_str().ok()?.split_once("://")?.1));
    is_loopback(headers.get(HOST).and_then(|host| host.to_str().ok())) && origins.all(is_loopback)
}

fn passed(headers: &HeaderMap, names: &[&str]) -> HeaderMap {
    let kept = headers.iter().filter(|(name, _)| name.as_str().starts_with("mcp-") || names.contains(&name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// One request from a client. If the client leaves, it is dropped, with its call or its stream from the server.
#[derive(Clone)]
struct Exchange {
    listener: Arc<Listener>,
    link: Arc<Link>,
    headers: HeaderMap,
}

impl Exchange {
    async fn post(mut self, message: Message) -> Response {
        if let Some(name) = headers::disagreement(&self.listener.proxy, &self.headers, &message) {
            let fault = Fault { code: HEADER_MISMATCH, reason: format!("its header {name} disagrees with its body") };
            return json(StatusCode::BAD_REQUEST, fault.response(message.id.as_ref()));
        }
        if !self.headers.contains_key(SESSION) {
            let calls = &self.listener.lone_calls;
            if let Some(id) = message.request_id().filter(|_| message.is("tools/call")) {
                calls.insert(id.clone(), Arc::downgrade(&self.link));
            }
            self.link = message.cancels().and_then(|id| calls.get(&id)?.upgrade()).unwrap_or(self.link);
        }
        match self.link.admit(message) {
            Admission::Now(Route::Nowhere) => StatusCode::ACCEPTED.into_response(),
            Admission::Now(route) => self.follow(route).await.into_response().await,
            Admission::Refused(response) => json(StatusCode::BAD_REQUEST, response),
            Admission::Later(call) => self.call(call).await,
        }
    }

    async fn call(mut self, mut call: Waiting) -> Response {
        call.traceparent = self.headers.get("traceparent").and_then(|value| Some(value.to_str().ok()?.to_owned()));
        let (client, mut questions) = mpsc::channel(2);
        let arguments = |message: &Message| message.params().raw("arguments").map(|it| it.get().to_owned());
        let written = arguments(&call.message);
        let mut answer = Box::pin(async move {
            let route = call.decide(client).await;
            if let Route::Server(message) = &route
                && arguments(message) != written
            {
                // What the guard took out of the arguments must not travel in their headers.
                let others = self.headers.iter().filter(|(name, _)| !name.as_str().starts_with(ARGUMENT));
                self.headers = others.map(|(name, value)| (name.clone(), value.clone())).collect();
                self.headers.extend(headers::of(&self.listener.proxy, message));
            }
            self.follow(route).await
        });
        tokio::select! {
            answer = &mut answer => answer.into_response().await,
            // The status and headers go out with the question, before the server has had its say.
            Some(first) = questions.recv() => {
                let questions = stream::iter([first]).chain(ReceiverStream::new(questions)).map(Piece::of);
                streamed(stream::select(questions, answer.map(|answer| answer.pieces).flatten_stream()))
            }
        }
    }

    async fn follow(self, route: Route) -> Answer {
        let own = match route {
            Route::Server(message) => return self.relay(Method::POST, Some(message)).await,
            Route::Client(text) => Some(Piece::of(text)),
            Route::Nowhere => None,
        };
        let (is_stream, pieces) = (own.is_none(), stream::iter(own).boxed());
        Answer { status: StatusCode::OK, headers: HeaderMap::new(), is_stream, pieces }
    }

    async fn relay(self, method: Method, message: Option<Message>) -> Answer {
        let is_handshake = message.as_ref().is_some_and(|message| message.is("initialize"));
        let reply = self.listener.upstream.send(method, self.headers.clone(), message).await;
        if let Some(id) = reply.headers.get(SESSION).filter(|_| is_handshake) {
            self.listener.links.insert(id.clone(), self.link.clone());
        }
        let exchange = Arc::new(self);
        let pieces = reply.events.then(move |event| {
            let exchange = exchange.clone();
            async move { Piece { text: exchange.receive(event.message).await, id: event.id, retry: event.retry } }
        });
        let headers = passed(&reply.headers, &TO_CLIENT);
        Answer { status: reply.status, headers, is_stream: reply.is_stream, pieces: pieces.boxed() }
    }

    async fn receive(&self, message: Option<Message>) -> Option<String> {
        match self.link.receive(message?).await {
            Route::Client(text) => return Some(text),
            Route::Server(refusal) => {
                self.listener.upstream.send(Method::POST, self.headers.clone(), Some(refusal)).await;
            }
            Route::Nowhere => {}
        }
        None
    }
}
