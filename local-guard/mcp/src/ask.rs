//! Puts an ask to the client's user by elicitation: a request in the legacy era, and a result in the modern one.

use callwarden_client::{Ask, Call};
use callwarden_runtime::random_hex;
use serde_json::{Value as Json, json};
use tokio::sync::mpsc::{self, Sender};

use crate::Proxy;
use crate::json::Object;
use crate::message::{Id, Message};

const KEY: &str = "callwarden";
const SHOWN_BYTES: usize = 2_000;
const PREFIX: &str = "callwarden-ask-";

pub enum Answer {
    Yes,
    No,
    /// The question was dismissed or never shown, so it stays in the approval queue.
    None,
}

/// Whether a client with these capabilities can show a form.
pub fn is_declared(capabilities: Option<Json>) -> bool {
    let modes = capabilities.as_ref().and_then(|capabilities| capabilities.get("elicitation")?.as_object());
    modes.is_some_and(|modes| modes.is_empty() || modes.contains_key("form"))
}

/// Names one question. A server that could guess it could ask an easier question under the same id.
pub fn token() -> Option<String> {
    Some(format!("{PREFIX}{}", random_hex::<16>().ok()?))
}

pub fn is_token(text: &str) -> bool {
    text.starts_with(PREFIX)
}

/// It has a field to set, since some clients accept an empty form without showing it.
fn form(call: &Call, ask: &Ask) -> Json {
    let arguments = ask.reduced.as_ref().unwrap_or(&call.arguments_json);
    let shown = &arguments[..arguments.floor_char_boundary(SHOWN_BYTES)];
    let rest =
        if shown.len() < arguments.len() { " … (`callwarden approvals --format json` has the rest)" } else { "" };
    let allow = json!({"type": "boolean", "title": "Allow this call", "default": false});
    json!({
        "message": format!("callwarden held a call to {}. {}\n\nIts arguments: {shown}{rest}", call.tool, ask.question),
        "requestedSchema": {"type": "object", "properties": {"allow": allow}, "required": ["allow"]},
    })
}

fn read(reply: Option<Object>) -> Answer {
    let reply = reply.unwrap_or_default();
    let allows = reply.get::<Object>("content").and_then(|content| content.get("allow"));
    match (reply.get::<String>("action").as_deref(), allows) {
        (Some("accept"), Some(true)) => Answer::Yes,
        (Some("accept"), Some(false)) | (Some("decline"), _) => Answer::No,
        _ => Answer::None,
    }
}

pub fn as_result(token: &str, call: &Call, ask: &Ask) -> Json {
    let request = json!({"method": "elicitation/create", "params": form(call, ask)});
    json!({"resultType": "input_required", "inputRequests": {KEY: request}, "requestState": token})
}

pub fn in_responses(responses: Option<Object>) -> Answer {
    read(responses.and_then(|responses| responses.get(KEY)))
}

pub async fn by_request(proxy: &Proxy, client: &Sender<String>, call: &Call, ask: &Ask) -> Answer {
    let Some(id) = token() else { return Answer::None };
    let (sender, mut replies) = mpsc::channel(1);
    proxy.questions.insert(id.clone(), sender);
    let request = json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": form(call, ask)});
    let _open = Open { proxy, client, id };
    if client.send(request.to_string()).await.is_err() {
        return Answer::None;
    }
    read(replies.recv().await.flatten())
}

/// Withdraws the question if its call ends first.
struct Open<'a> {
    proxy: &'a Proxy,
    client: &'a Sender<String>,
    id: String,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if self.proxy.questions.remove(&self.id).is_some() {
            let notice =
                json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": self.id}});
            // If it is lost, a late answer is ignored all the same.
            let _ = self.client.try_send(notice.to_string());
        }
    }
}

/// Takes a client's message if it answers one of the proxy's own requests.
pub fn takes(proxy: &Proxy, message: &Message) -> bool {
    let Some(Id::Text(id)) = &message.id else { return false };
    if let Some(sender) = proxy.questions.remove(id) {
        let _ = sender.try_send(message.fields.get("result"));
    }
    is_token(id)
}
