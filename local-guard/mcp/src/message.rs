//! The JSON-RPC envelope.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::json::Object;

/// A longer message is refused, in either direction.
pub const MESSAGE_BYTES: usize = 32 << 20;
pub const TOO_LARGE: &str = "a message has more than 32 MiB; ask for a smaller part";

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;
pub const HEADER_MISMATCH: i32 = -32020;

/// Equal only to an id of the same type and spelling, although some clients take `"1"` for `1`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Id {
    Text(String),
    Number(String),
}

impl Id {
    pub fn read(raw: &RawValue) -> Option<Self> {
        match raw.get().bytes().next()? {
            b'-' | b'0'..=b'9' => Some(Self::Number(raw.get().to_owned())),
            _ => serde_json::from_str(raw.get()).ok().map(Self::Text),
        }
    }
}

impl Serialize for Id {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(serializer),
            Self::Number(digits) => RawValue::from_string(digits.clone()).ok().serialize(serializer),
        }
    }
}

/// A request, a notification or a response, which every parser takes for the same one.
pub struct Message {
    /// As it was written, on one line.
    pub text: String,
    pub fields: Object,
    pub id: Option<Id>,
    /// A response has none.
    pub method: Option<String>,
}

/// Why a text is no message.
pub struct Fault {
    pub code: i32,
    pub reason: String,
}

impl Fault {
    pub fn invalid(reason: &str) -> Self {
        Self { code: INVALID_REQUEST, reason: reason.to_owned() }
    }

    pub fn response(&self, id: Option<&Id>) -> String {
        error(id, self.code, &format!("callwarden refused the message: {}.", self.reason))
    }
}

impl Message {
    pub fn parse(bytes: &[u8]) -> Result<Self, Fault> {
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        let text = text.trim_start_matches('\u{feff}').trim();
        // Such as a line of a log, which must not count as an answer gone wrong.
        let stray = || Fault { code: PARSE_ERROR, reason: "it is not JSON-RPC".into() };
        Self::read(text).map_err(|fault| if text.contains("\"jsonrpc\"") { fault } else { stray() })
    }

    fn read(text: &str) -> Result<Self, Fault> {
        if text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{')) {
            return Err(Fault::invalid("batches are not relayed; send one message at a time"));
        }
        let fields: Object = serde_json::from_str(text).map_err(|error| Fault {
            code: if error.is_data() && text.starts_with('{') { INVALID_REQUEST } else { PARSE_ERROR },
            reason: error.to_string(),
        })?;
        let (id, method) = (fields.raw("id").and_then(Id::read), fields.get::<String>("method"));
        let parts = ["method", "result", "error"].iter().filter(|key| fields.raw(key).is_some()).count();
        if parts != 1 || method.is_some() != fields.raw("method").is_some() {
            return Err(Fault::invalid("it needs exactly one of a method, a result and an error"));
        }
        if method.is_some() && id.is_some() != fields.raw("id").is_some() {
            return Err(Fault::invalid("a request's id is a string or a number"));
        }
        // A reader that ends a line at a carriage return would find a second message inside this one.
        let has_break = memchr::memchr2(b'\r', b'\n', text.as_bytes()).is_some();
        let text = if has_break { text.replace(['\r', '\n'], " ") } else { text.to_owned() };
        Ok(Self { text, fields, id, method })
    }

    pub fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// The id that a response must carry.
    pub fn request_id(&self) -> Option<&Id> {
        self.method.as_ref().and(self.id.as_ref())
    }

    /// Empty if there are none, or if they can be read in two ways.
    pub fn params(&self) -> Object {
        self.fields.get("params").unwrap_or_default()
    }

    /// The request that this message cancels.
    pub fn cancels(&self) -> Option<Id> {
        self.is("notifications/cancelled").then(|| Id::read(self.params().raw("requestId")?))?
    }

    pub fn with(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.fields.set(key, value);
        Self { text: self.fields.to_string().replace(['\r', '\n'], " "), ..self }
    }
}

/// Only requests of the modern era, which has no handshake, state a version.
pub fn version(params: &Object) -> Option<String> {
    params.get::<Object>("_meta")?.get("io.modelcontextprotocol/protocolVersion")
}

fn response(id: Option<&Id>, key: &str, value: &Json) -> String {
    let mut fields = Object::default();
    fields.set("jsonrpc", "2.0");
    fields.set("id", &id);
    fields.set(key, value);
    fields.to_string()
}

pub fn result(id: &Id, result: &Json) -> String {
    response(Some(id), "result", result)
}

pub fn error(id: Option<&Id>, code: i32, message: &str) -> String {
    response(id, "error", &json!({"code": code, "message": message}))
}

/// A call's result that tells the model why there is no other. Clients of the legacy era ignore `resultType`.
pub fn error_result(id: &Id, text: &str) -> String {
    result(id, &json!({"resultType": "complete", "content": [{"type": "text", "text": text}], "isError": true}))
}
