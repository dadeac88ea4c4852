//! Who asked for this call?
//!
//! `request` keeps what the user asked for. `reader` cuts each result into passages, and `planted`
//! finds the ones aimed at the agent. `index` remembers them by word and value. `trace` and `link` tie a
//! call to the passages that name its receivers or its action, and `authority` says whether the user's
//! authority reaches them.

mod authority;
mod cues;
mod index;
mod link;
mod planted;
mod reader;
mod request;
mod senders;
mod trace;

pub use cues::override_in;
pub use index::Standing;
pub(crate) use index::{Index, Reading, Source};
pub use reader::NOTICE;
pub(crate) use reader::{Read, Reader};
pub(crate) use request::Request;
pub(crate) use trace::{Lineage, Provenance};

use crate::key::{Key, Keyer};
use crate::text::Value;

/// The key of a URL's site, apart from the key of the page at its root.
pub(crate) fn site_key(keys: &Keyer, value: &Value) -> Option<Key> {
    value.site().map(|site| keys.key_of(["site", site]))
}

/// The key of a value. It can never equal the key of a word.
pub(crate) fn value_key(keys: &Keyer, text: &str) -> Key {
    keys.key_of(["value", text])
}

/// Every key under which a mention of `value` is filed.
fn mention_keys(keys: &Keyer, value: &Value) -> impl Iterator<Item = Key> {
    let is_path = value.kind == crate::text::Kind::Path;
    let file = is_path.then(|| value_key(keys, value.file_name()));
    [value_key(keys, &value.text)].into_iter().chain(site_key(keys, value)).chain(file)
}
