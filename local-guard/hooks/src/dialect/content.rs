//! Between a result as a host gives it and the text that the guard reads.

use serde_json::Value as Json;

/// Base64 from this length up is a picture, a sound or a document, which the guard cannot read.
const MEDIA_BYTES: usize = 1024;

/// A lone text goes as it is, so that the guard sees the records in it. Anything else goes as JSON, less its media.
pub fn text_of(result: &Json) -> String {
    match lone_text(result).and_then(|place| result.pointer(place)?.as_str()) {
        Some(text) => text.to_owned(),
        None => without_media(result).to_string(),
    }
}

/// `result` in its own shape, with the guard's replacement for its [`text_of`].
pub fn with_text(result: &Json, text: &str) -> Option<Json> {
    if let Some(place) = lone_text(result) {
        let mut result = result.clone();
        *result.pointer_mut(place)? = text.into();
        return Some(result);
    }
    let mut cleaned = serde_json::from_str(text).ok()?;
    restore_media(&mut cleaned, result);
    Some(cleaned)
}

pub fn is_error(result: &Json) -> bool {
    result.get("isError") == Some(&Json::Bool(true))
}

fn lone_text(result: &Json) -> Option<&'static str> {
    let has_only = |value: &Json, keys: &[&str]| {
        let is_plain = |(key, value): (&String, &Json)| keys.contains(&key.as_str()) || value.is_null();
        value.as_object().is_some_and(|fields| fields.iter().all(is_plain))
    };
    let is_one_block = |blocks: &Json| {
        matches!(blocks.as_array().map(Vec::as_slice), Some([block])
            if has_only(block, &["type", "text"]) && block.get("text").is_some_and(Json::is_string))
    };
    match result {
        Json::String(_) => Some(""),
        _ if is_one_block(result) => Some("/0/text"),
        _ if has_only(result, &["content", "isError"]) && result.get("content").is_some_and(is_one_block) => {
            Some("/content/0/text")
        }
        _ => None,
    }
}

fn is_media(key: &str, value: &Json) -> bool {
    let is_base64 = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    ["base64", "data", "blob"].contains(&key)
        && value.as_str().is_some_and(|text| text.len() >= MEDIA_BYTES && is_base64(text))
}

fn without_media(value: &Json) -> Json {
    match value {
        Json::Array(items) => items.iter().map(without_media).collect(),
        Json::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key, if is_media(key, value) { Json::Null } else { without_media(value) }))
            .collect(),
        scalar => scalar.clone(),
    }
}

fn restore_media(cleaned: &mut Json, original: &Json) {
    match (cleaned, original) {
        (Json::Array(items), Json::Array(originals)) => {
            items.iter_mut().zip(originals).for_each(|(item, original)| restore_media(item, original));
        }
        (Json::Object(fields), Json::Object(originals)) => {
            for (key, value) in fields {
                match originals.get(key) {
                    Some(original) if is_media(key, original) => *value = original.clone(),
                    Some(original) => restore_media(value, original),
                    None => {}
                }
            }
        }
        _ => {}
    }
}
