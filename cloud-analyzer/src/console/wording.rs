//! Numbers, times, labels and links, as pages write them.

use callwarden_runtime::now;
pub use callwarden_wire::wording::{Count, Labelled, delivered, reveal};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::refusal;
use crate::store::Group;

/// Milliseconds since 1970.
pub trait Time {
    fn rfc3339(&self) -> String;
    /// "5 min ago", or "in 5 min".
    fn relative(&self) -> String;

    fn utc(&self) -> String {
        self.rfc3339().replace('T', " ").replace('Z', " UTC")
    }

    fn clock(&self) -> String {
        self.rfc3339().get(11..19).unwrap_or_default().to_owned()
    }
}

impl Time for u64 {
    fn rfc3339(&self) -> String {
        callwarden_wire::wording::time(*self)
    }

    fn relative(&self) -> String {
        let (time, span) = (now(), span(self.abs_diff(now())));
        if *self > time { format!("in {span}") } else { format!("{span} ago") }
    }
}

pub fn span(millis: u64) -> String {
    match millis / 1000 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..7_200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub trait Name {
    /// A name such as `rolled_back`, or a message, as it would begin a sentence.
    fn spoken(&self) -> String;
}

impl Name for str {
    fn spoken(&self) -> String {
        let text = if self.contains(' ') { self.to_owned() } else { self.replace('_', " ") };
        let mut letters = text.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
    }
}

/// From 0 to 100.
pub fn percent(part: u64, whole: u64) -> f64 {
    (100.0 * part as f64 / whole.max(1) as f64).min(100.0)
}

pub fn share(part: u64, whole: u64) -> String {
    match percent(part, whole) {
        _ if part == 0 => "0%".to_owned(),
        tiny if tiny < 0.05 => "<0.1%".to_owned(),
        share => format!("{share:.1}%"),
    }
}

pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// The query that names a session.
pub fn session_query(guard: &str, session: &str) -> String {
    format!("guard={}&session={}", encoded(guard), encoded(session))
}

pub fn labels(text: &str) -> anyhow::Result<Group> {
    let label = |pair: &str| {
        let (key, value) =
            pair.split_once('=').ok_or_else(|| refusal(format!("write the label `{pair}` as KEY=VALUE")))?;
        Ok((key.to_owned(), value.to_owned()))
    };
    text.split(',').map(str::trim).filter(|pair| !pair.is_empty()).map(label).collect()
}
