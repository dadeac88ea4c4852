//! Keyed fingerprints. Session state holds these in place of words, addresses and secrets.

use std::collections::{HashMap, HashSet};
use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use siphasher::sip::SipHasher13;

/// The fingerprint of a text. Without the [`Keyer`]'s secret it can be neither reversed nor forged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub u64);

pub(crate) type KeyMap<V> = HashMap<Key, V, foldhash::fast::RandomState>;
pub(crate) type KeySet = HashSet<Key, foldhash::fast::RandomState>;

/// Makes fingerprints. The default has an all-zero secret, for runs that store nothing.
#[derive(Clone, Default)]
pub struct Keyer([u8; 16]);

impl Keyer {
    pub fn new(secret: [u8; 16]) -> Self {
        Self(secret)
    }

    pub(crate) fn key(&self, text: &str) -> Key {
        Key(SipHasher13::new_with_key(&self.0).hash(text.as_bytes()))
    }

    /// The same for the same arguments, whatever the order of their keys.
    pub(crate) fn key_of_call(&self, tool: &str, arguments: &Json) -> Key {
        let mut text = [tool.as_bytes(), &[0xff]].concat();
        text.reserve(256);
        write_sorted(arguments, &mut text);
        Key(SipHasher13::new_with_key(&self.0).hash(&text))
    }

    pub(crate) fn key_of<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> Key {
        let mut hasher = SipHasher13::new_with_key(&self.0);
        for part in parts {
            hasher.write(part.as_bytes());
            // Never occurs in UTF-8, so parts cannot run together.
            hasher.write(&[0xff]);
        }
        Key(hasher.finish())
    }
}

/// Like JSON with its keys in order. Bytes that UTF-8 never has stand for the punctuation, so nothing needs escaping.
fn write_sorted(json: &Json, text: &mut Vec<u8>) {
    match json {
        Json::Object(fields) => {
            let mut fields = Vec::from_iter(fields);
            fields.sort_unstable_by_key(|(key, _)| *key);
            text.push(0xfc);
            for (key, value) in fields {
                text.extend(key.bytes().chain([0xfb]));
                write_sorted(value, text);
            }
        }
        Json::Array(items) => {
            text.push(0xfd);
            items.iter().for_each(|item| write_sorted(item, text));
        }
        Json::String(string) => {
            text.push(0xfe);
            text.extend_from_slice(string.as_bytes());
        }
        // Writing to a vector cannot fail.
        plain => drop(serde_json::to_writer(&mut *text, plain)),
    }
    text.push(0xff);
}
