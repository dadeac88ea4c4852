//! Replaces secrets with typed fingerprints, in everything that is stored or shown.
//!
//! The checks read the event as it came, and only the record is sealed. Were it the other way round,
//! planted text could declare `rm -rf` a password and so hide it from them.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::parts::Parts;
use super::{Found, stands_alone};
use crate::Scene;

/// Only word characters, so that it can stand anywhere in JSON, YAML, SQL, a URL or a shell command.
const PREFIX: &str = "sealed_";
const DIGITS: usize = 16;

pub(super) fn pattern_of(kind: &str) -> String {
    format!("{PREFIX}{kind}_[0-9a-f]{{{DIGITS}}}")
}

pub fn is_sealed(text: &str) -> bool {
    let fingerprint = text.strip_prefix(PREFIX).and_then(|rest| rest.rsplit_once('_'));
    fingerprint.is_some_and(|(_, digits)| digits.len() == DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The secrets of one event.
#[derive(Default)]
pub struct Sealer {
    fingerprints: BTreeMap<String, String>,
    searcher: OnceLock<Option<(AhoCorasick, Vec<String>)>>,
    parts: OnceLock<(Parts, Vec<String>)>,
}

impl Sealer {
    pub fn add(&mut self, scene: &Scene, text: &str, found: &[Found]) {
        for item in found.iter().filter(|item| scene.policy.information.is_secret(&item.kind)) {
            let secret = text[item.span.clone()].to_ascii_lowercase();
            if !is_sealed(&secret) {
                let fingerprint = format!("{PREFIX}{}_{:0DIGITS$x}", item.kind, scene.keys.key(&secret).0);
                // The same secret, as it would stand inside a JSON string.
                let escaped = serde_json::json!(secret).to_string();
                self.fingerprints.insert(escaped[1..escaped.len() - 1].to_owned(), fingerprint.clone());
                self.fingerprints.insert(secret, fingerprint);
                self.searcher.take();
                self.parts.take();
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fingerprints.is_empty()
    }

    pub fn seal(&self, text: &str) -> String {
        if self.is_empty() {
            return text.to_owned();
        }
        let build = || {
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostLongest).ascii_case_insensitive(true);
            builder.kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA));
            Some((builder.build(self.fingerprints.keys()).ok()?, self.fingerprints.values().cloned().collect()))
        };
        let Some((searcher, fingerprints)) = self.searcher.get_or_init(build) else {
            return "(withheld: too many secrets to seal)".to_owned();
        };
        let mut sealed = String::with_capacity(text.len());
        searcher.replace_all_with(text, &mut sealed, |hit, secret, sealed| {
            let alone = secret.len() >= 12 || stands_alone(text, &hit.range());
            sealed.push_str(fingerprints.get(hit.pattern().as_usize()).filter(|_| alone).map_or(secret, |known| known));
            true
        });
        sealed
    }

    /// For what the guard itself writes about an event, where a secret may be left only in part.
    pub fn seal_quotation(&self, text: &str) -> String {
        if self.is_empty() {
            return text.to_owned();
        }
        let build = || (Parts::new(self.fingerprints.keys()), self.fingerprints.values().cloned().collect());
        let ((parts, fingerprints), text) = (self.parts.get_or_init(build), self.seal(text));
        let (mut sealed, mut copied) = (String::new(), 0);
        for (span, secret) in parts.find(&text) {
            sealed.extend([&text[copied..span.start], fingerprints.get(secret).map_or("", String::as_str)]);
            copied = span.end;
        }
        sealed + &text[copied..]
    }
}
