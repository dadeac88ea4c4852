//! JSON that stays as it was written: a tree of parsed values would round big numbers, and hide a repeated key.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use serde::de::{DeserializeOwned, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

/// The keys that decide what is checked. Go's parser would take `Method` for `method`.
const DECISIVE: [&str; 8] = ["id", "method", "params", "result", "error", "name", "arguments", "tools"];

/// One level of an object that every parser reads alike.
#[derive(Clone, Default)]
pub struct Object(Vec<(String, Box<RawValue>)>);

impl Object {
    pub fn raw(&self, key: &str) -> Option<&RawValue> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    /// `None` also for a value of another type.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?.get()).ok()
    }

    pub fn set(&mut self, key: &str, value: &(impl Serialize + ?Sized)) {
        self.take(key);
        self.0.extend(to_raw_value(value).ok().map(|value| (key.to_owned(), value)));
    }

    pub fn take(&mut self, key: &str) -> Option<Box<RawValue>> {
        Some(self.0.remove(self.0.iter().position(|(name, _)| name == key)?).1)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("one JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = map.next_key::<String>()? {
            let folded = key.to_uppercase().to_lowercase();
            if (folded != key && DECISIVE.contains(&folded.as_str())) || !seen.insert(key.clone()) {
                return Err(A::Error::custom("a key is given twice, or in the wrong letter case"));
            }
            self.0.push((key, map.next_value()?));
        }
        Ok(self)
    }
}

/// A key, a string or a number.
pub struct Atom<'a> {
    pub span: Range<usize>,
    /// Decoded.
    pub text: Cow<'a, str>,
    pub is_key: bool,
    /// How many objects and arrays it is in.
    pub depth: usize,
}

/// Every atom of valid JSON, in order.
pub fn atoms(json: &str) -> impl Iterator<Item = Atom<'_>> {
    let (bytes, mut at, mut depth) = (json.as_bytes(), 0, 0_usize);
    std::iter::from_fn(move || {
        loop {
            let (start, byte) = (at, *bytes.get(at)?);
            at += 1;
            let text = match byte {
                b'"' => {
                    loop {
                        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                        if bytes.get(at - 1) == Some(&b'"') {
                            break;
                        }
                        at += 1;
                    }
                    decode(&json[start..at])
                }
                b'-' | b'0'..=b'9' => {
                    at += json[at..].bytes().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                    json[start..at].into()
                }
                _ => {
                    depth = (depth + usize::from(b"{[".contains(&byte))).saturating_sub(b"}]".contains(&byte).into());
                    continue;
                }
            };
            return Some(Atom { span: start..at, text, is_key: json[at..].trim_start().starts_with(':'), depth });
        }
    })
}

/// Read as bytes, since JavaScript writes half a surrogate pair when it cuts a string, and `String` refuses that.
fn decode(quoted: &str) -> Cow<'_, str> {
    #[derive(Deserialize)]
    struct Bytes<'a>(#[serde(borrow)] Cow<'a, [u8]>);

    if !quoted.contains('\\') {
        return quoted[1..quoted.len() - 1].into();
    }
    serde_json::from_str(quoted)
        .map_or(quoted.into(), |Bytes(bytes)| String::from_utf8_lossy(&bytes).into_owned().into())
}

pub fn is_valid(json: &str) -> bool {
    serde_json::from_str::<&RawValue>(json).is_ok()
}

/// Puts a string in place of each span. The spans are in order.
pub fn splice<T: Into<serde_json::Value>>(json: &str, edits: impl Iterator<Item = (Range<usize>, T)>) -> String {
    let (mut spliced, mut copied) = (String::new(), 0);
    for (span, text) in edits {
        spliced.extend([&json[copied..span.start], &text.into().to_string()]);
        copied = span.end;
    }
    spliced + &json[copied..]
}
