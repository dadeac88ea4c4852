//! The server at `--url`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use reqwest::redirect::Policy;
use sse_stream::SseStream;
use url::Url;

use crate::message::{INTERNAL_ERROR, Id, MESSAGE_BYTES, Message, TOO_LARGE, error};

const CONNECT: Duration = Duration::from_secs(10);
const REDIRECTS: usize = 5;

#[derive(Clone)]
pub struct Upstream {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Whether it came as a stream, and not as one body.
    pub is_stream: bool,
    pub events: BoxStream<'static, Event>,
}

#[derive(Default)]
pub struct Event {
    pub message: Option<Message>,
    /// What a client of the legacy era resumes after.
    pub id: Option<String>,
    pub retry: Option<Duration>,
}

impl Event {
    fn of(message: Option<Message>) -> Self {
        Self { message, ..Self::default() }
    }
}

impl Upstream {
    /// Each header is `Name: value`. No error repeats the URL or a value, which may be secret.
    pub fn new(url: &str, headers: &[String]) -> Result<Self> {
        let url = Url::parse(url).context("--url is not valid")?;
        ensure!(matches!(url.scheme(), "http" | "https"), "--url must start with http:// or https://");
        let header = |text: &String| {
            let (name, value) = text.split_once(':')?;
            let mut value: HeaderValue = value.trim().parse().ok()?;
            value.set_sensitive(true);
            Some((name.trim().parse::<HeaderName>().ok()?, value))
        };
        let headers = headers.iter().map(header).collect::<Option<_>>().context("write --header as 'Name: value'")?;
        // The headers are for this server alone.
        let origin = url.origin();
        let redirects =
            Policy::custom(move |to| match to.url().origin() == origin && to.previous().len() <= REDIRECTS {
                true => to.follow(),
                false => to.stop(),
            });
        callwarden_runtime::use_ring_for_tls();
        let client = reqwest::Client::builder().redirect(redirects).connect_timeout(CONNECT).build()?;
        Ok(Self { client, url, headers })
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// A failure of any kind becomes a JSON-RPC error for the message.
    pub(super) async fn send(&self, method: Method, mut headers: HeaderMap, message: Option<Message>) -> Reply {
        let id = message.as_ref().and_then(Message::request_id).cloned();
        headers.extend(self.headers.clone());
        let mut request = self.client.request(method, self.url.clone()).headers(headers);
        if let Some(message) = message {
            request = request.header(CONTENT_TYPE, "application/json").body(message.text);
        }
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => {
                let reason = format!("it cannot be reached ({:#})", anyhow::Error::new(error.without_url()));
                return Reply::whole(StatusCode::BAD_GATEWAY, HeaderMap::new(), failure(id.as_ref(), &reason));
            }
        };
        let (status, headers) = (response.status(), response.headers().clone());
        if status.is_success() && has_type(&headers, "text/event-stream") {
            return Reply { status, headers, is_stream: true, events: events(response, id).boxed() };
        }
        let message = match body(response).await {
            Ok(bytes) => answer(status, &bytes, id.as_ref()),
            Err(reason) => failure(id.as_ref(), reason),
        };
        Reply::whole(status, headers, message)
    }
}

impl Reply {
    fn whole(status: StatusCode, headers: HeaderMap, message: Option<Message>) -> Self {
        Self { status, headers, is_stream: false, events: stream::iter([Event::of(message)]).boxed() }
    }
}

pub fn has_type(headers: &HeaderMap, kind: &str) -> bool {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    value.is_some_and(|value| value.trim().eq_ignore_ascii_case(kind))
}

pub fn failure(id: Option<&Id>, reason: &str) -> Option<Message> {
    Message::parse(error(id, INTERNAL_ERROR, &format!("The server gave no answer: {reason}.")).as_bytes()).ok()
}

/// A body that is no message goes no further, since clients quote it in errors that the model reads.
fn answer(status: StatusCode, body: &[u8], id: Option<&Id>) -> Option<Message> {
    match Message::parse(body).ok().filter(|message| message.method.is_none()) {
        Some(message) if message.id.as_ref() == id => Some(message),
        // A server that refuses a request before reading it does not know its id.
        Some(message) if message.fields.raw("error").is_some() => {
            Some(Message { id: id.cloned(), ..message.with("id", &id) })
        }
        _ if id.is_none() && status.is_success() => None,
        _ => failure(id, &format!("it replied with HTTP status {status}, and no response")),
    }
}

async fn body(mut response: reqwest::Response) -> Result<Vec<u8>, &'static str> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| "the connection broke")? {
        body.extend_from_slice(&chunk);
        if body.len() > MESSAGE_BYTES {
            return Err(TOO_LARGE);
        }
    }
    Ok(body)
}

fn events(response: reqwest::Response, request: Option<Id>) -> impl Stream<Item = Event> {
    // The parser has no limit of its own. This counts the bytes since the last event.
    let unparsed = Arc::new(AtomicUsize::new(0));
    let chunks = stream::unfold((response, unparsed.clone()), |(mut response, unparsed)| async move {
        let chunk = response.chunk().await.ok()??;
        let fits = unparsed.fetch_add(chunk.len(), Ordering::Relaxed) <= MESSAGE_BYTES;
        Some((if fits { Ok(chunk) } else { Err(std::io::Error::other(TOO_LARGE)) }, (response, unparsed)))
    });
    SseStream::from_bytes_stream(chunks).scan(false, move |is_broken, event| {
        let is_too_large = unparsed.swap(0, Ordering::Relaxed) > MESSAGE_BYTES;
        let unreadable = |reason: &str| request.as_ref().and_then(|id| failure(Some(id), reason));
        let event = (!std::mem::replace(is_broken, event.is_err())).then(|| match event {
            Ok(event) => {
                let data = event.data.filter(|data| !data.trim().is_empty());
                let parse =
                    |data: String| Message::parse(data.as_bytes()).map_or_else(|it| unreadable(&it.reason), Some);
                let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
                let message = data.filter(|_| is_message).and_then(parse);
                Event { message, id: event.id, retry: event.retry.map(Duration::from_millis) }
            }
            Err(_) => Event::of(unreadable(if is_too_large { TOO_LARGE } else { "its stream is not valid" })),
        });
        std::future::ready(event)
    })
}
