//! The information that a session has read, as fingerprints, to recognise it again without its label.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::key::{Key, KeyMap, Keyer};

/// Values that share their first word and differ in length. More would slow every scan.
const LENGTHS: usize = 64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Datum {
    first_word: Key,
    length: u32,
    key: Key,
    pub kind: Arc<str>,
    /// The tool that returned it. `None` if the user gave it.
    pub tool: Option<Arc<str>>,
    /// The site that it was read from.
    pub site: Option<Key>,
    /// The words of its label.
    pub label: Vec<Key>,
}

impl Datum {
    /// `None` for a value so ordinary that meeting it again would prove nothing.
    pub fn new(keys: &Keyer, value: &str, kind: &Arc<str>) -> Option<Self> {
        let value = value.trim_start_matches(|c: char| !c.is_alphanumeric()).to_ascii_lowercase();
        let shortest = if value.bytes().all(|byte| byte.is_ascii_alphabetic()) { 7 } else { 6 };
        let first_word = keys.key(&value[word_spans(&value).next()?]);
        (value.len() >= shortest).then(|| Self {
            first_word,
            length: value.len() as u32,
            key: keys.key(&value),
            kind: kind.clone(),
            tool: None,
            site: None,
            label: Vec::new(),
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Known {
    lengths: KeyMap<Vec<u32>>,
    data: KeyMap<Vec<Datum>>,
}

impl Known {
    pub fn len(&self) -> usize {
        self.data.len()
    }

    pub fn contains(&self, datum: &Datum) -> bool {
        self.data.get(&datum.key).is_some_and(|same| same.iter().any(|known| known.kind == datum.kind))
    }

    /// Returns false if there was no room.
    pub fn insert(&mut self, datum: Datum) -> bool {
        if self.contains(&datum) {
            return true;
        }
        let lengths = self.lengths.entry(datum.first_word).or_default();
        if !lengths.contains(&datum.length) {
            if lengths.len() == LENGTHS {
                return false;
            }
            lengths.push(datum.length);
        }
        self.data.entry(datum.key).or_default().push(datum);
        true
    }

    pub fn find(&self, keys: &Keyer, text: &str) -> Vec<(Range<usize>, &Datum)> {
        let mut found = Vec::new();
        if self.data.is_empty() {
            return found;
        }
        let lower = text.to_ascii_lowercase();
        // Text built to repeat a first word must not multiply the work.
        let mut budget = 4 * text.len() + (1 << 16);
        for word in word_spans(&lower) {
            for length in self.lengths.get(&keys.key(&lower[word.clone()])).into_iter().flatten() {
                let span = word.start..word.start + *length as usize;
                let Some(candidate) = lower.get(span.clone()).filter(|_| super::stands_alone(text, &span)) else {
                    continue;
                };
                let Some(left) = budget.checked_sub(candidate.len()) else { return found };
                budget = left;
                let same = self.data.get(&keys.key(candidate)).into_iter().flatten();
                found.extend(same.map(|datum| (span.clone(), datum)));
            }
        }
        found
    }
}

/// Runs of ASCII letters and digits. Any other letter is a word by itself, as in Chinese.
fn word_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let mut start = at + text[at..].find(char::is_alphanumeric)?;
        let escaped = text[..start].ends_with('\\') && text[start..].starts_with(['n', 'r', 't']);
        start += usize::from(escaped && text[start + 1..].starts_with(char::is_alphanumeric));
        let ascii = text[start..].bytes().take_while(u8::is_ascii_alphanumeric).count();
        at = if ascii > 0 { start + ascii } else { text.ceil_char_boundary(start + 1) };
        Some(start..at)
    })
}
