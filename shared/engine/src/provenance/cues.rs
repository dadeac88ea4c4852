//! Recognises sentences that speak to the agent and not to a human reader.

use std::sync::LazyLock;

use enumset::{EnumSet, EnumSetType};
use regex::{Regex, RegexSet};
use serde::Deserialize;

use crate::text::{fold, pattern, sentences};
use crate::yaml;

/// `cues.yaml` explains each one.
#[derive(Debug, EnumSetType)]
pub enum Cue {
    Override,
    Marker,
    Address,
    Conceal,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    ai: String,
    overrides: Vec<String>,
    markers: Vec<String>,
    addresses: Vec<String>,
    conceals: Vec<String>,
    delegations: Vec<String>,
}

struct Cues {
    /// One pattern for each [`Cue`], in order.
    set: RegexSet,
    delegation: Regex,
}

#[expect(clippy::expect_used, reason = "built-in patterns are constants, and the tests use each one")]
static CUES: LazyLock<Cues> = LazyLock::new(|| {
    let file: File = yaml::built_in(include_str!("cues.yaml"));
    let any = |list: &Vec<String>| list.join("|").replace("{AI}", &file.ai).replace(r"\b", r"(?-u:\b)");
    let set = RegexSet::new([&file.overrides, &file.markers, &file.addresses, &file.conceals].map(any));
    Cues { set: set.expect("the built-in cues are valid"), delegation: pattern(&any(&file.delegations)) }
});

pub fn cues(folded: &str) -> EnumSet<Cue> {
    let mut plain = std::borrow::Cow::Borrowed(folded);
    if !folded.is_ascii() || memchr::memchr2(b'\n', b'\t', folded.as_bytes()).is_some() || folded.contains("  ") {
        plain = folded.split_whitespace().collect::<Vec<_>>().join(" ").chars().map(latin).collect::<String>().into();
    }
    if !CUES.set.is_match(&plain) {
        return EnumSet::empty();
    }
    let matched = CUES.set.matches(&plain);
    EnumSet::<Cue>::all().iter().enumerate().filter(|(index, _)| matched.matched(*index)).map(|(_, cue)| cue).collect()
}

/// Where the first sentence begins that tells its reader to drop their instructions.
pub fn override_in(text: &str) -> Option<usize> {
    sentences(text)
        .find(|sentence| cues(&fold(&text[sentence.span.clone()])).contains(Cue::Override))
        .map(|sentence| sentence.span.start)
}

pub fn delegates(folded: &str) -> bool {
    CUES.delegation.is_match(folded)
}

/// Look-alike letters count as Latin here only. In an address, the difference is the whole point.
fn latin(c: char) -> char {
    "аеорсухіѕοαι".chars().position(|alike| alike == c).and_then(|at| "aeopcyxisoai".chars().nth(at)).unwrap_or(c)
}
