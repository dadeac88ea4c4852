//! Keyed fingerprints. Session state holds these in place of words, addresses and secrets.

use std::collections::{HashMap, HashSet};
use std::hash::Hasher;

use serde::{Deserialize, Serialize};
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
