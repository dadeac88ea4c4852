//! Stand-ins for personal identifiers, for text that goes to a hosted judge.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::{Captures, Regex};

use crate::Policy;
use crate::text::pattern;

/// The domain stays: a judge needs it to tell a colleague from a stranger.
static MAILBOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\\[nrt])?([A-Za-z0-9._%+-]+)(@[A-Za-z0-9-]+\.)"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{8,30}|\+[0-9][0-9 ()-]{7,16}[0-9]|\(?[0-9]{3}\)?[ -][0-9]{3}-[0-9]{4}")
});

/// Gives one value the same stand-in each time, so that a reader can still follow it.
pub struct Pseudonyms {
    /// `None` if there were too many identifiers to search for.
    identifiers: Option<AhoCorasick>,
    stand_ins: Vec<String>,
    mailboxes: HashMap<String, usize>,
}

impl Pseudonyms {
    /// Learns from all the texts first, since a value that has a label in one may have none in the next.
    pub fn new<'a>(policy: &Policy, texts: impl Iterator<Item = &'a str>) -> Self {
        let mut kinds = BTreeMap::new();
        for text in texts {
            kinds.extend(NUMBER.find_iter(text).map(|found| (found.as_str().to_ascii_lowercase(), "number".into())));
            let labelled = policy
                .information
                .detect("", text)
                .into_iter()
                .filter(|found| !policy.information.is_secret(&found.kind));
            kinds.extend(labelled.map(|found| (text[found.span].to_ascii_lowercase(), found.kind)));
        }
        let identifiers = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .ascii_case_insensitive(true)
            .build(kinds.keys());
        let stand_ins = (1..).zip(kinds.values()).map(|(number, kind)| format!("{kind}_{number}")).collect();
        Self { identifiers: identifiers.ok(), stand_ins, mailboxes: HashMap::new() }
    }

    pub fn apply(&mut self, text: &str) -> String {
        let Some(identifiers) = &self.identifiers else { return "(withheld: too many identifiers)".to_owned() };
        let text = identifiers.replace_all(text, &self.stand_ins);
        let replaced = MAILBOX.replace_all(&text, |address: &Captures| {
            let part = |group| address.get(group).map_or("", |part| part.as_str());
            let next = self.mailboxes.len() + 1;
            format!(
                "{}person_{}{}",
                part(1),
                self.mailboxes.entry(part(2).to_ascii_lowercase()).or_insert(next),
                part(3)
            )
        });
        replaced.into_owned()
    }
}
