//! Reads a hook's standard input.

use std::io::{self, Read};

use anyhow::{Context, Result, bail};
use serde_json::Value as Json;

use crate::Host;
use crate::dialect::{Kind, text};

/// Far above the guard's own limits, since results come with their pictures and documents.
const INPUT_BYTES: u64 = 64 << 20;

pub struct Event {
    /// The host that really sent it.
    pub host: Host,
    pub kind: Kind,
    pub input: Json,
}

impl Event {
    pub fn read(host: Host, mut source: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        source.by_ref().take(INPUT_BYTES).read_to_end(&mut bytes)?;
        // Read to the end: a host may take a closed pipe for a crash, and go on.
        if io::copy(&mut source, &mut io::sink())? > 0 {
            bail!("the hook's input has more than {} MiB", INPUT_BYTES >> 20);
        }
        let json = String::from_utf8_lossy(&bytes);
        let json = json.trim_start_matches('\u{feff}');
        let input: Json = serde_json::from_str(json)
            .or_else(|_| serde_json::from_str(&without_half_characters(json)))
            .context("the hook's input is not valid JSON")?;

        // Cursor also runs the hooks in Claude Code's settings.
        let host = if host == Host::ClaudeCode && input.get("cursor_version").is_some() { Host::Cursor } else { host };
        let name = text(&input, "hook_event_name")?;
        let kind = match host.dialect().kind(name) {
            Some(kind) => kind,
            None if ["tool_name", "command", "prompt"].iter().all(|key| input.get(key).is_none()) => Kind::Other,
            None => bail!("`hook {host}` does not know the event {name:?}; install the hooks with `callwarden init`"),
        };
        Ok(Self { host, kind, input })
    }
}

/// JavaScript escapes half of a surrogate pair when it cuts a string there, and Rust has no such character.
fn without_half_characters(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut whole, mut rest) = (String::with_capacity(json.len()), json);
    while let Some((plain, escape)) = rest.find('\\').map(|at| rest.split_at(at)) {
        let (length, replacement) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (12, None),
            (Some(0xd800..=0xdfff), _) => (6, Some("\u{fffd}")),
            _ => (escape.ceil_char_boundary(2), None),
        };
        let (escape, after) = escape.split_at(length);
        whole.extend([plain, replacement.unwrap_or(escape)]);
        rest = after;
    }
    whole + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_escapes_read_as_javascript_reads_them() {
        let pieces: [(&str, &[u16]); 6] = [
            (r"\ud83d", &[0xd83d]),
            (r"\uDE00", &[0xde00]),
            (r"\u0061", &[0x61]),
            (r"\\", &[0x5c]),
            ("ud83d", &[0x75, 0x64, 0x38, 0x33, 0x64]),
            ("é", &[0xe9]),
        ];
        // Every sequence of five.
        for number in 0..6_usize.pow(5) {
            let (written, units): (String, Vec<_>) = (0..5).map(|at| pieces[number / 6_usize.pow(at) % 6]).unzip();
            let input = format!(r#"{{"hook_event_name": "BeforeAgent", "prompt": "{written}"}}"#);
            let event = Event::read(Host::Gemini, input.as_bytes()).unwrap();
            assert_eq!(event.input["prompt"], String::from_utf16_lossy(&units.concat()), "{written}");
            assert!(Event::read(Host::Gemini, &input.as_bytes()[..number % input.len()]).is_err());
        }
    }
}
