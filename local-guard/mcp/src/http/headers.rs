//! The headers in which the modern era repeats parts of a request, for gateways to route by.

use std::collections::HashMap;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::Proxy;
use crate::json::Object;
use crate::message::{Message, version};

pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");
pub const ARGUMENT: &str = "mcp-param-";

/// An argument that its schema marks with `x-mcp-header`.
pub struct Mirror {
    header: HeaderName,
    path: Vec<String>,
}

impl Mirror {
    pub fn all(schema: &Json) -> Vec<Self> {
        let mut found = Vec::new();
        for (key, schema) in schema.get("properties").and_then(Json::as_object).into_iter().flatten() {
            let name = schema.get("x-mcp-header").and_then(Json::as_str);
            let own = name.and_then(|name| format!("{ARGUMENT}{name}").parse().ok());
            for mut mirror in own.map(|header| Self { header, path: Vec::new() }).into_iter().chain(Self::all(schema)) {
                mirror.path.insert(0, key.clone());
                found.push(mirror);
            }
        }
        found
    }

    fn value(&self, params: &Object) -> Option<String> {
        let mut written = params.raw("arguments")?.get();
        for key in &self.path {
            written = serde_json::from_str::<HashMap<String, &RawValue>>(written).ok()?.get(key)?.get();
        }
        serde_json::from_str(written).ok().or_else(|| (!written.starts_with(['n', '{', '['])).then(|| written.into()))
    }
}

fn repeated(proxy: &Proxy, message: &Message) -> Vec<(HeaderName, String)> {
    let params = message.params();
    let (Some(method), Some(version)) = (&message.method, version(&params)) else { return Vec::new() };
    let name: Option<String> = match method.as_str() {
        "tools/call" | "prompts/get" => params.get("name"),
        "resources/read" => params.get("uri"),
        _ if method.starts_with("tasks/") => params.get("taskId"),
        _ => None,
    };
    let mirrors = name.as_ref().filter(|_| message.is("tools/call")).and_then(|name| proxy.mirrors.get(name));
    let mirrors = mirrors.as_deref().unwrap_or_default().iter();
    let mut all = vec![(VERSION, version), (HeaderName::from_static("mcp-method"), method.clone())];
    all.extend(name.map(|name| (HeaderName::from_static("mcp-name"), name)));
    all.extend(mirrors.filter_map(|mirror| Some((mirror.header.clone(), mirror.value(&params)?))));
    all
}

/// Empty in the legacy era.
pub fn of(proxy: &Proxy, message: &Message) -> HeaderMap {
    repeated(proxy, message).into_iter().filter_map(|(name, value)| Some((name, encode(&value)?))).collect()
}

/// The first header that says otherwise than the body. One that is missing is the server's to refuse.
pub fn disagreement(proxy: &Proxy, headers: &HeaderMap, message: &Message) -> Option<HeaderName> {
    let differs = |(name, value): &(HeaderName, String)| {
        let is_same = |text: String| text == *value || text.parse::<f64>().is_ok_and(|it| Ok(it) == value.parse());
        headers.get_all(name).iter().any(|header| !decode(header).is_some_and(is_same))
    };
    repeated(proxy, message).into_iter().find(differs).map(|(name, _)| name)
}

fn packed(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn encode(value: &str) -> Option<HeaderValue> {
    let is_safe = value.bytes().all(|byte| matches!(byte, b' '..=b'~')) && value.trim() == value;
    match is_safe && packed(value).is_none() {
        true => value.parse().ok(),
        false => format!("=?base64?{}?=", STANDARD.encode(value)).parse().ok(),
    }
}

fn decode(header: &HeaderValue) -> Option<String> {
    let text = header.to_str().ok()?.trim();
    packed(text).map_or(Some(text.to_owned()), |packed| String::from_utf8(STANDARD.decode(packed).ok()?).ok())
}
