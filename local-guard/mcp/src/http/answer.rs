//! What a client gets over HTTP: one body, or a stream of events.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::stream::BoxStream;
use tokio::time::{Instant, interval_at};
use tokio_stream::{Stream, StreamExt};

const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub is_stream: bool,
    pub pieces: BoxStream<'static, Piece>,
}

/// An event whose message, if it has one, has been checked.
pub struct Piece {
    pub text: Option<String>,
    pub id: Option<String>,
    pub retry: Option<Duration>,
}

impl Piece {
    pub fn of(text: String) -> Self {
        Self { text: Some(text), id: None, retry: None }
    }

    /// Written here, since axum leaves out empty data, and a client then misses the id to resume after.
    fn event(self) -> String {
        let id = self.id.map(|id| format!("id: {id}\n")).unwrap_or_default();
        let retry = self.retry.map(|retry| format!("retry: {}\n", retry.as_millis())).unwrap_or_default();
        format!("{id}{retry}data: {}\n\n", self.text.unwrap_or_default())
    }
}

impl Answer {
    pub async fn into_response(mut self) -> Response {
        if self.is_stream {
            return (self.status, self.headers, streamed(self.pieces)).into_response();
        }
        match self.pieces.next().await.and_then(|piece| piece.text) {
            Some(text) => (self.headers, json(self.status, text)).into_response(),
            None => (self.status, self.headers).into_response(),
        }
    }
}

pub fn json(status: StatusCode, text: String) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], text).into_response()
}

pub fn streamed(pieces: impl Stream<Item = Piece> + Send + 'static) -> Response {
    let events = pieces.timeout_repeating(interval_at(Instant::now() + KEEP_ALIVE, KEEP_ALIVE));
    let events = events.map(|piece| Ok::<_, Infallible>(piece.map_or_else(|_| ":\n\n".into(), Piece::event)));
    let headers = [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(events)).into_response()
}
