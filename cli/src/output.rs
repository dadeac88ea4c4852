//! Printing results. Much of what is printed was written by strangers, so it must stay text.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use callwarden_engine::Verdict;
use clap::builder::styling::AnsiColor;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// Prints a result that is one object, or one line.
    pub fn print(self, value: &impl Serialize, text: impl Display) -> Result<()> {
        if self == Self::Json { json(value) } else { line(text) }
    }
}

pub fn list<T: Serialize>(format: Format, all: &[T], if_none: &str, text: impl Fn(&T) -> Result<()>) -> Result<()> {
    if all.is_empty() && format == Format::Text {
        note(if_none);
    }
    all.iter().try_for_each(|item| if format == Format::Json { json(item) } else { text(item) })
}

/// Escapes what a terminal would obey, or would draw out of order. Line breaks stay.
pub fn printable(text: &str) -> String {
    let is_unseen = |c: char| {
        c.is_control()
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..)
    };
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if c != '\n' && is_unseen(c) { plain.extend(c.escape_default()) } else { plain.push(c) }
    }
    plain
}

/// Prints one line. A line break in it is escaped too, so that no text can pose as a row of ours.
pub fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", one_line(&text))?)
}

fn one_line(text: &dyn Display) -> String {
    printable(&text.to_string()).replace('\n', "\\n")
}

/// Prints one line with a verdict in it, in colour on a terminal.
pub fn verdict_line(before: impl Display, verdict: Verdict, after: impl Display) -> Result<()> {
    let colour = match verdict {
        Verdict::Allow => AnsiColor::Green,
        Verdict::Degrade | Verdict::Ask => AnsiColor::Yellow,
        Verdict::Deny => AnsiColor::Red,
    };
    let has_colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let style = if has_colour { colour.on_default() } else { Default::default() };
    Ok(writeln!(io::stdout(), "{}{style}{verdict:<7}{style:#} {}", one_line(&before), one_line(&after))?)
}

pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?)
}

/// Progress and advice, which are no part of the result.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", one_line(&text));
}

/// In UTC, to the second.
pub fn time(millis: u64) -> String {
    // RFC 3339 has no year past 9999.
    let seconds = (millis / 1000).min(253_402_300_799);
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}

/// Arguments as JSON, or as text if they are not valid JSON.
pub fn arguments(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}
