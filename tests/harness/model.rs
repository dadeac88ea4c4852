//! A local server that answers as an OpenAI-compatible model would, faults included.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::{Json as Body, Router, routing};
use serde_json::{Value as Json, json};

pub struct Model {
    pub url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Json)>>>,
}

impl Model {
    /// Gives the replies in order, and then the last one for ever.
    pub async fn start(replies: Vec<(u16, Json)>) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let answer = async move |headers: HeaderMap, Body(request): Body<Json>| {
            let mut seen = seen.lock().unwrap();
            let (status, body) = replies[seen.len().min(replies.len() - 1)].clone();
            seen.push((headers, request));
            (StatusCode::from_u16(status).unwrap(), [("retry-after-ms", "5")], Body(body))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(routing::post(answer))).into_future());
        Self { url, requests }
    }

    pub fn reply(content: &str) -> (u16, Json) {
        (
            200,
            json!({"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}]}),
        )
    }

    pub fn requests(&self) -> Vec<(HeaderMap, Json)> {
        self.requests.lock().unwrap().clone()
    }
}
