//! The fields of a recorded object, whichever way its writer spells them: `tool_calls`, `toolCalls` or `Tool_Calls`.

use serde_json::{Map, Value as Json};

pub(crate) type Fields = Map<String, Json>;

pub(crate) fn spells(written: &str, key: &str) -> bool {
    let letters = written.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase());
    letters.eq(key.bytes().filter(|byte| *byte != b'_')) && !written.starts_with('_')
}

/// The first of `keys` that is there, and not null.
pub(crate) fn get<'a>(fields: &'a Fields, keys: &[&str]) -> Option<&'a Json> {
    let find = |key: &&str| fields.iter().find(|(written, value)| spells(written, key) && !value.is_null());
    keys.iter().find_map(find).map(|(_, value)| value)
}

/// Like [`get`], but it leaves null behind.
pub(crate) fn take(fields: &mut Fields, keys: &[&str]) -> Option<Json> {
    keys.iter().find_map(|key| {
        let found = fields.iter_mut().find(|(written, value)| spells(written, key) && !value.is_null());
        found.map(|(_, value)| value.take())
    })
}

/// An item's or a block's type, in lower case.
pub(crate) fn kind_of(fields: &Fields) -> Option<String> {
    get(fields, &["type"])?.as_str().map(str::to_ascii_lowercase)
}
