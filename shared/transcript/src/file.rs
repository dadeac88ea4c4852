//! Splits a file into records, so that one bad record spoils no other.

use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::Transcript;
use crate::fields::spells;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct BadRecord {
    pub line: usize,
    pub message: String,
}

/// One run, not yet parsed.
pub struct Record<'a> {
    /// The line that it starts on, from 1.
    pub line: usize,
    bytes: &'a [u8],
    /// Its lines are the items of one conversation.
    is_log: bool,
}

impl Record<'_> {
    /// A run with no `id` is named after its line.
    pub fn parse(&self) -> Result<Transcript, BadRecord> {
        let bad = |line, message| BadRecord { line, message };
        let json = if self.is_log {
            serde_json::Deserializer::from_slice(self.bytes).into_iter::<Json>().collect()
        } else {
            serde_json::from_slice(self.bytes)
        };
        let json = json.map_err(|error| {
            let text = error.to_string();
            let cause = text.split(" at line ").next().unwrap_or(&text);
            bad(
                self.line + error.line().saturating_sub(1),
                format!("not valid JSON at column {}: {cause}", error.column()),
            )
        })?;
        Transcript::read(json, format!("line-{}", self.line)).map_err(|message| bad(self.line, message))
    }
}

pub fn records(file: &[u8]) -> Result<Vec<Record<'_>>, BadRecord> {
    let whole_file = |message: &str| Err(BadRecord { line: 1, message: message.to_owned() });
    let file = match file {
        [0x1f, 0x8b, ..] => return whole_file("the file is compressed; unzip it first"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, _, 0, ..] | [_, 0, _, 0, ..] => {
            return whole_file("the file is in UTF-16; save it as UTF-8");
        }
        _ if file.trim_ascii().is_empty() => return whole_file("the file is empty"),
        _ => file,
    };
    let lines: Vec<Record> = (1..)
        .zip(file.split(|byte| *byte == b'\n').map(without_mark))
        .filter(|(_, bytes)| !bytes.trim_ascii().is_empty())
        .map(|(line, bytes)| Record { line, bytes, is_log: false })
        .collect();
    let file = without_mark(file);
    let one = |is_log| Ok(vec![Record { line: 1, bytes: file, is_log }]);

    if let Ok(items) = serde_json::from_slice::<Vec<&RawValue>>(file) {
        if items.first().is_some_and(|first| is_item(first.get().as_bytes())) {
            return one(false);
        }
        let (mut line, mut counted) = (1, 0);
        let record = |item: &&'_ RawValue| {
            let start = item.get().as_ptr().addr() - file.as_ptr().addr();
            line += file.iter().take(start).skip(counted).filter(|byte| **byte == b'\n').count();
            counted = start;
            Record { line, bytes: file.get(start..start + item.get().len()).unwrap_or_default(), is_log: false }
        };
        return Ok(items.iter().map(record).collect());
    }
    let is_whole = |record: &&Record| {
        matches!(record.bytes.first(), Some(b'{' | b'[')) && serde_json::from_slice::<&RawValue>(record.bytes).is_ok()
    };
    match lines.iter().find(is_whole) {
        _ if serde_json::from_slice::<&RawValue>(file).is_ok() && !is_item(file) => one(false),
        Some(first) if is_item(first.bytes) => one(true),
        Some(_) => Ok(lines),
        None => one(false),
    }
}

/// Files that were joined can have a byte-order mark on any line.
fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Whether this is one item of a conversation, and not a whole run.
fn is_item(bytes: &[u8]) -> bool {
    let fields = serde_json::from_slice::<std::collections::HashMap<String, &RawValue>>(bytes).unwrap_or_default();
    let has = |key| fields.keys().any(|written| spells(written, key));
    (has("role") || has("type")) && !has("messages") && !has("contents") && (has("call_id") || !has("input"))
}
