//! A local server that answers as a model's provider would, faults included.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json as Body, Router, routing};
use serde_json::{Value as Json, json};

/// A status and a body. A body that is a string is sent as an event stream; `null` never ends.
pub type Reply = (u16, Json);

pub struct Model {
    pub url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Json)>>>,
}

impl Model {
    /// Gives the replies in order, and then the last one for ever.
    pub async fn start(replies: Vec<Reply>) -> Self {
        Self::answering(move |count, _| replies[count.min(replies.len() - 1)].clone()).await
    }

    /// `answer` gets the number of earlier requests, and this one with its `path` added.
    pub async fn answering(answer: impl Fn(usize, &Json) -> Reply + Clone + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let handle = async move |uri: Uri, headers: HeaderMap, Body(mut request): Body<Json>| {
            request["path"] = json!(uri.path());
            let (status, body) = {
                let mut seen = seen.lock().unwrap();
                seen.push((headers, request.clone()));
                answer(seen.len() - 1, &request)
            };
            let (kind, body) = match body {
                Json::Null => std::future::pending().await,
                Json::String(events) => ("text/event-stream", events),
                other => ("application/json", format!("\n\n{other}")),
            };
            (StatusCode::from_u16(status).unwrap(), [("retry-after-ms", "5"), ("content-type", kind)], body)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(routing::post(handle))).into_future());
        Self { url, requests }
    }

    pub fn reply(content: &str) -> Reply {
        (
            200,
            json!({"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}]}),
        )
    }

    pub fn error(status: u16, message: &str) -> Reply {
        (status, json!({"error": {"message": message}}))
    }

    pub fn requests(&self) -> Vec<(HeaderMap, Json)> {
        self.requests.lock().unwrap().clone()
    }
}
