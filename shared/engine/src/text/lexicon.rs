//! Words, their stems, and what `lexicon.yaml` says of them.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use enumset::{EnumSet, EnumSetType};
use serde::{Deserialize, Serialize};

use super::is_han;
use crate::yaml;

/// A kind of action, as a verb names it.
#[derive(Debug, EnumSetType, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Read,
    Visit,
    Submit,
    Send,
    Pay,
    Create,
    Change,
    Delete,
    Grant,
    Run,
}

/// What else is known about a word. `lexicon.yaml` explains each one.
#[derive(Debug, EnumSetType, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tag {
    Function,
    Determiner,
    Request,
    Wish,
    Lead,
    Negation,
    Past,
    Generic,
    AlsoNoun,
    Money,
    Access,
    Mail,
    Web,
    Database,
    Shell,
    File,
    Receiver,
    Party,
    Locator,
    Content,
    Command,
    Query,
    Amount,
    Author,
    Aside,
    Covert,
    Agent,
    Instruction,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    verbs: BTreeMap<Act, String>,
    exact: BTreeMap<Tag, String>,
    stemmed: BTreeMap<Tag, String>,
}

type Entries = HashMap<String, (EnumSet<Act>, EnumSet<Tag>), foldhash::fast::RandomState>;

struct Lexicon {
    exact: Entries,
    stems: Entries,
}

static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let file: File = yaml::built_in(include_str!("lexicon.yaml"));
    let (mut exact, mut stems) = (Entries::default(), Entries::default());
    for (act, list) in &file.verbs {
        list.split_whitespace().for_each(|word| stems.entry(stem(word).0.to_owned()).or_default().0 |= *act);
    }
    for (tag, list) in &file.stemmed {
        list.split_whitespace().for_each(|word| stems.entry(stem(word).0.to_owned()).or_default().1 |= *tag);
    }
    for (tag, list) in &file.exact {
        for word in list.split_whitespace() {
            let own = stems.get(word).copied().unwrap_or_default();
            exact.entry(word.to_owned()).or_insert(own).1 |= *tag;
        }
    }
    Lexicon { exact, stems }
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Base,
    Plural,
    Gerund,
    Past,
}

#[derive(Debug, Clone, Copy)]
pub struct Word<'a> {
    pub stem: &'a str,
    pub form: Form,
    pub acts: EnumSet<Act>,
    pub tags: EnumSet<Tag>,
    /// Punctuation that can open a clause comes before it.
    pub after_break: bool,
    /// A colon follows it, as in "Email: …" and "Order date: …".
    pub is_label: bool,
}

impl<'a> Word<'a> {
    fn new(text: &'a str, after_break: bool, is_label: bool) -> Self {
        if let Some(&(acts, tags)) = LEXICON.exact.get(text) {
            let form = if tags.contains(Tag::Past) { Form::Past } else { Form::Base };
            return Self { stem: text, form, acts, tags, after_break, is_label };
        }
        let (stem, form) = stem(text);
        let (acts, mut tags) = LEXICON.stems.get(stem).copied().unwrap_or_default();
        if acts.is_empty() && text.len() > 5 && text.ends_with("ly") {
            tags |= Tag::Lead;
        }
        Self { stem, form, acts, tags, after_break, is_label }
    }

    pub fn is(&self, tag: impl Into<EnumSet<Tag>>) -> bool {
        !self.tags.is_disjoint(tag.into())
    }

    /// Whether the word carries meaning of its own, unlike "the" or "please".
    pub fn is_content(&self) -> bool {
        self.stem.len() > 1 && !self.is(Tag::Function | Tag::Determiner | Tag::Request | Tag::Lead | Tag::Negation)
    }

    /// Whether the word says what a text is about.
    pub fn is_topic(&self) -> bool {
        self.is_content() && !self.is(Tag::Generic) && !self.stem.starts_with(|c: char| c.is_ascii_digit())
    }
}

/// Strips the English endings that matter here. A full stemmer costs ten times as much for each word.
fn stem(word: &str) -> (&str, Form) {
    let strip = |word: &'_ str, ending: &str| word.strip_suffix(ending).map(str::len).filter(|rest| *rest >= 3);
    let (mut word, mut form) = (word, Form::Base);
    if let Some(rest) = strip(word, "s").filter(|_| !word.ends_with("ss") && !word.ends_with("us")) {
        (word, form) = (&word[..rest], Form::Plural);
    }
    if let Some(rest) = strip(word, "ing") {
        (word, form) = (&word[..rest], if form == Form::Base { Form::Gerund } else { form });
    } else if let Some(rest) = strip(word, "ed") {
        (word, form) = (&word[..rest], Form::Past);
    }
    for ending in ["e", "y", "i"] {
        word = strip(word, ending).map_or(word, |rest| &word[..rest]);
    }
    match word.as_bytes() {
        [_, _, .., a, b] if a == b && a.is_ascii_lowercase() => (&word[..word.len() - 1], form),
        _ => (word, form),
    }
}

/// The words of folded text. Chinese has no spaces, so it gives every pair of neighbouring characters,
/// or a single character where the lexicon lists that one and not the pair.
pub fn words(folded: &str) -> impl Iterator<Item = Word<'_>> {
    let mut rest = folded;
    let mut first = true;
    std::iter::from_fn(move || {
        let start = rest.find(char::is_alphanumeric)?;
        let after_break = std::mem::take(&mut first)
            || rest.bytes().take(start).any(|byte| matches!(byte, b',' | b':' | b';' | b')' | b']' | b'>' | 0x80..));
        rest = &rest[start..];
        let (end, step) = if rest.starts_with(is_han) {
            let pair = rest.get(..6).filter(|pair| pair.chars().all(is_han));
            let single = !pair.is_some_and(is_listed) && is_listed(&rest[..3]);
            (pair.filter(|_| !single).map_or(3, str::len), 3)
        } else {
            let end = rest.find(|c: char| !c.is_alphanumeric() || is_han(c)).unwrap_or(rest.len());
            (end, end)
        };
        let word = Word::new(&rest[..end], after_break, rest[..end].is_ascii() && labels(&rest[end..]));
        rest = &rest[step..];
        Some(word)
    })
}

/// A colon follows at once, or after one more word.
fn labels(after: &str) -> bool {
    let next = after.strip_prefix(' ').map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_alphabetic()));
    next.unwrap_or(after).starts_with(':')
}

fn is_listed(word: &str) -> bool {
    LEXICON.exact.contains_key(word) || LEXICON.stems.contains_key(word)
}

/// Folds an identifier such as `sendEmail`, so that [`words`] can split it.
pub fn name_words(name: &str) -> String {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(c);
        previous = c;
    }
    super::fold(&spaced)
}

/// The tags of all the words in an identifier.
pub fn name_tags(name: &str) -> EnumSet<Tag> {
    words(&name_words(name)).fold(EnumSet::empty(), |tags, word| tags | word.tags)
}
