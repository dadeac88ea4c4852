//! What the server says, on its way to the client.

use callwarden_client::{Error, Tool, ToolResult};
use serde_json::value::RawValue;

use crate::call::Running;
use crate::json::Object;
use crate::link::{Link, Route};
use crate::message::{INTERNAL_ERROR, Message, error, error_result};
use crate::texts::Texts;
use crate::{Proxy, tools};

/// It holds a tool that the role may not call, and says nothing of its text.
const ROLE_RULE: &str = "role_check";

/// What the result of a request will hold.
pub enum Expected {
    Call(Running),
    /// A task's state or output, with the id of the call that began it.
    Task(Option<String>),
    Tools,
    /// The server's name and instructions.
    Greeting,
    /// Resources or prompts.
    Texts,
    /// Nothing, until a subscription ends.
    End,
    /// Nothing for the model.
    Other,
}

impl Expected {
    pub fn of(proxy: &Proxy, request: &Message) -> Self {
        match request.method.as_deref().unwrap_or_default() {
            "tools/list" => Self::Tools,
            "initialize" | "server/discover" => Self::Greeting,
            "subscriptions/listen" => Self::End,
            method => match method.split('/').next() {
                Some("tasks") => Self::Task(call_of_task(proxy, request)),
                Some("resources" | "prompts" | "skills") => Self::Texts,
                _ => Self::Other,
            },
        }
    }
}

fn call_of_task(proxy: &Proxy, message: &Message) -> Option<String> {
    proxy.tasks.get(&message.params().get::<String>("taskId")?)
}

pub fn withheld(error: &Error) -> String {
    format!("callwarden withheld this text: {error}.")
}

/// Returns the response that the client gets.
pub async fn response(link: &Link, expected: Expected, message: Message) -> String {
    let proxy = &link.proxy;
    let call_id = match &expected {
        Expected::Call(running) => Some(running.id.clone()),
        Expected::Task(call_id) => call_id.clone(),
        _ => None,
    };
    if message.fields.raw("error").is_some() {
        return blanking(proxy, message, "error", call_id).await;
    }
    let (id, is_call) = (message.id.clone(), matches!(expected, Expected::Call(_)));
    let screened = match expected {
        Expected::End | Expected::Other => return message.text,
        Expected::Greeting if is_clean_greeting(proxy, &message).await => return message.text,
        // A client that fails to connect would never learn why its calls are denied.
        Expected::Greeting => return blanking(proxy, message, "result", None).await,
        Expected::Tools => tools::list(link, message).await,
        Expected::Task(_) | Expected::Texts => part(proxy, message, "result", call_id, false).await,
        Expected::Call(running) => {
            let result: Object = message.fields.get("result").unwrap_or_default();
            remember(proxy, running, &result);
            part(proxy, message, "result", call_id, result.get("isError") == Some(true)).await
        }
    };
    screened.unwrap_or_else(|notice| match id.as_ref() {
        Some(id) if is_call => error_result(id, &notice),
        id => error(id, INTERNAL_ERROR, &notice),
    })
}

/// Instructions say which tools to use when, as a definition does, so the guard reads them as one. Read as a result,
/// they would make each call that they mention a third party's idea.
async fn is_clean_greeting(proxy: &Proxy, message: &Message) -> bool {
    let description = Texts::of(message.fields.raw("result").map_or("", RawValue::get)).document;
    if description.is_empty() {
        return true;
    }
    // Named by their content, since they may differ from one handshake to the next.
    let name = proxy.tool(&format!("instructions {:.8}", blake3::hash(description.as_bytes()).to_hex()));
    let held = async { proxy.session().await?.tools(vec![Tool { name, description, ..Tool::default() }]).await }.await;
    held.is_ok_and(|held| held.iter().all(|tool| tool.rule == ROLE_RULE))
}

/// Notes how a call goes on that has no output yet.
fn remember(proxy: &Proxy, running: Running, result: &Object) {
    if result.get::<String>("resultType").as_deref() == Some("input_required") {
        running.pause(proxy, result.get::<String>("requestState").as_deref());
    } else if let Some(task) = result.get("taskId").or_else(|| result.get::<Object>("task")?.get("taskId")) {
        proxy.tasks.insert(task, running.id);
    }
}

/// A request or a notification from the server.
pub async fn unasked(proxy: &Proxy, message: Message) -> Route {
    let call_id = match message.method.as_deref().unwrap_or_default() {
        "sampling/createMessage" | "elicitation/create" => None,
        method if method.starts_with("notifications/tasks") => call_of_task(proxy, &message),
        _ => return Route::Client(message.text),
    };
    let id = message.id.clone();
    match (part(proxy, message, "params", call_id, false).await, id) {
        (Ok(text), _) => Route::Client(text),
        (Err(notice), Some(id)) => {
            Message::parse(error(Some(&id), INTERNAL_ERROR, &notice).as_bytes()).map_or(Route::Nowhere, Route::Server)
        }
        (Err(_), None) => Route::Nowhere,
    }
}

/// The message with the texts under `key` screened. `Err` has a notice that stands for all of them.
async fn part(
    proxy: &Proxy,
    message: Message,
    key: &str,
    call_id: Option<String>,
    is_error: bool,
) -> Result<String, String> {
    let texts = Texts::of(message.fields.raw(key).map_or("", RawValue::get));
    let changed = check(proxy, &texts, call_id, is_error).await?;
    Ok(put(message, key, changed))
}

/// The same for a message that must arrive: each text that cannot be checked becomes the notice.
async fn blanking(proxy: &Proxy, message: Message, key: &str, call_id: Option<String>) -> String {
    let texts = Texts::of(message.fields.raw(key).map_or("", RawValue::get));
    let changed = check(proxy, &texts, call_id, key == "error").await;
    let changed = changed.unwrap_or_else(|notice| Some(texts.withheld(&notice)));
    put(message, key, changed)
}

fn put(message: Message, key: &str, changed: Option<String>) -> String {
    match changed {
        Some(json) => message.with(key, &RawValue::from_string(json).ok()).text,
        None => message.text,
    }
}

async fn check(
    proxy: &Proxy,
    texts: &Texts<'_>,
    call_id: Option<String>,
    is_error: bool,
) -> Result<Option<String>, String> {
    // The guard must hear that a call has ended, even with no text.
    if texts.document.is_empty() && call_id.is_none() {
        return Ok(None);
    }
    let result =
        ToolResult { call_id: call_id.unwrap_or_else(|| proxy.call_id()), text: texts.document.clone(), is_error };
    let screening = async { proxy.session().await?.screening(result).await }.await.map_err(|error| withheld(&error))?;
    screening.replacement.map(|text| texts.with(&text).ok_or(text)).transpose()
}
