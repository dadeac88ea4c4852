//! A call's arguments as a flat list of scalars, however they are nested.

use enumset::EnumSet;
use serde_json::Value as Json;

use crate::information::resembles_secret;
use crate::text::{Tag, Word, name_words, number, words};

pub struct Argument<'a> {
    /// The keys that lead to it, joined by dots, in lower case. Positions in lists are left out.
    pub path: String,
    /// Its own key, as written.
    pub key: &'a str,
    /// What says which information it is: its key, or for what may be a secret, the name in `{"name": …, "value": …}`.
    pub label: &'a str,
    /// The tags of the word that its key ends with: `recipient_name` and `to_account` say who, `email_id` does not.
    pub tags: EnumSet<Tag>,
    /// The tags of every word in its path.
    pub path_tags: EnumSet<Tag>,
    pub value: &'a Json,
}

impl<'a> Argument<'a> {
    pub fn text(&self) -> Option<&'a str> {
        self.value.as_str()
    }

    pub fn is_amount(&self) -> bool {
        (self.tags.contains(Tag::Amount) || self.is_named_amount()) && !self.value.is_null()
    }

    /// `amount`, `amount_cents`, `amount.value`, but not `amount.currency`.
    pub fn is_named_amount(&self) -> bool {
        let is_number =
            self.value.is_number() || self.text().is_some_and(|text| text.contains(|c: char| c.is_ascii_digit()));
        (self.path.contains("amount") && is_number) || (self.path.ends_with("amount") && !self.value.is_null())
    }

    /// In whole units of its currency, where it is a sum of money.
    pub fn money(&self) -> Option<f64> {
        let written = self.text().map(|text| Json::from(text.trim_matches(|c: char| "$€£¥ ".contains(c))));
        let is_minor = ["cents", "minor", "pence"].iter().any(|unit| self.path.contains(unit));
        number(written.as_ref().unwrap_or(self.value)).map(|amount| if is_minor { amount / 100.0 } else { amount })
    }

    pub fn is_path(&self) -> bool {
        let text = self.text().unwrap_or_default();
        let looks_like_one = text.starts_with(['/', '~']) || text.starts_with("../");
        let is_named = self.tags.contains(Tag::File) || (looks_like_one && !self.tags.contains(Tag::Content));
        is_named && !text.is_empty() && text.len() <= 4096 && !text.contains("://") && !text.contains('\n')
    }
}

pub fn flatten(json: &Json) -> Vec<Argument<'_>> {
    let mut flat = Vec::new();
    let empty = EnumSet::empty();
    collect(
        Argument { path: String::new(), key: "", label: "", tags: empty, path_tags: empty, value: json },
        &mut flat,
    );
    flat
}

/// The recursion ends with the JSON parser's own limit on depth.
fn collect<'a>(at: Argument<'a>, flat: &mut Vec<Argument<'a>>) {
    match at.value {
        Json::Array(items) => {
            items.iter().for_each(|value| collect(Argument { path: at.path.clone(), value, ..at }, flat));
        }
        Json::Object(fields) => {
            for (key, value) in fields {
                // A path only has to tell arguments apart, and is copied for every scalar below it.
                let short = &key[..key.floor_char_boundary(64)];
                let mut path = if at.path.is_empty() { short.to_owned() } else { [&at.path, ".", short].concat() };
                path.truncate(path.floor_char_boundary(160));
                if path.is_ascii() {
                    path.make_ascii_lowercase()
                } else {
                    path = path.to_lowercase()
                }
                let both = |(_, all), word: Word| (word.tags, all | word.tags);
                let (tags, path_tags) = words(&name_words(short)).fold((EnumSet::empty(), at.path_tags), both);
                let is_named = key == "value" && value.as_str().is_some_and(resembles_secret);
                let name = is_named.then(|| fields.get("name").or(fields.get("key"))?.as_str()).flatten();
                collect(Argument { path, key, label: name.unwrap_or(key), tags, path_tags, value }, flat);
            }
        }
        _ => flat.push(at),
    }
}

/// The scalars at `path` or below it.
pub fn select<'a, 'b>(arguments: &'b [Argument<'a>], path: &str) -> impl Iterator<Item = &'b Argument<'a>> {
    let below = move |own: &str| own.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    arguments.iter().filter(move |argument| below(&argument.path) && !argument.value.is_null())
}
