//! Printing results. Much of what is printed was written by strangers, so it must stay text.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use callwarden_engine::Verdict;
use callwarden_wire::wording::reveal;
pub use callwarden_wire::wording::time;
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
    reveal(text).replace('\t', "\\t").replace('\r', "\\r")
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

/// Arguments as JSON, or as text if they are not valid JSON.
pub fn arguments(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}
