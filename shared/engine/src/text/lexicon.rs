//! Words, their stems, and what `lexicon.yaml` says of them.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use enumset::{EnumSet, EnumSetType};
use serde::{Deserialize, Serialize};

use super::{find, is_han};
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

/// A word as one number, which is far quicker to hash and compare. The lexicon has none that is longer.
fn packed(word: &str) -> u128 {
    if word.len() > 16 { 0 } else { word.bytes().fold(0, |packed, byte| packed << 8 | u128::from(byte)) }
}

type Entries = HashMap<u128, (EnumSet<Act>, EnumSet<Tag>), foldhash::fast::RandomState>;

struct Lexicon {
    exact: Entries,
    stems: Entries,
}

static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let file: File = yaml::built_in(include_str!("lexicon.yaml"));
    let (mut exact, mut stems) = (Entries::default(), Entries::default());
    for (act, list) in &file.verbs {
        list.split_whitespace().for_each(|word| stems.entry(packed(stem(word).0)).or_default().0 |= *act);
    }
    for (tag, list) in &file.stemmed {
        list.split_whitespace().for_each(|word| stems.entry(packed(stem(word).0)).or_default().1 |= *tag);
    }
    for (tag, list) in &file.exact {
        for word in list.split_whitespace() {
            let own = stems.get(&packed(word)).copied().unwrap_or_default();
            exact.entry(packed(word)).or_insert(own).1 |= *tag;
        }
    }
    debug_assert!(!exact.contains_key(&0) && !stems.contains_key(&0), "a word of the lexicon is too long");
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
        let (Lexicon { exact, stems }, whole) = (&*LEXICON, packed(text));
        if let Some(&(acts, tags)) = exact.get(&whole) {
            let form = if tags.contains(Tag::Past) { Form::Past } else { Form::Base };
            return Self { stem: text, form, acts, tags, after_break, is_label };
        }
        let (stem, form) = stem(text);
        let key = if whole == 0 { packed(stem) } else { whole >> (8 * (text.len() - stem.len())) };
        let (acts, mut tags) = stems.get(&key).copied().unwrap_or_default();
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
    // An ending goes only if three letters stay.
    let (mut stem, mut form) = (word.as_bytes(), Form::Base);
    if let [rest @ .., b's'] = stem
        && matches!(rest, [_, _, .., last] if !matches!(last, b's' | b'u'))
    {
        (stem, form) = (rest, Form::Plural);
    }
    match stem {
        [rest @ .., b'i', b'n', b'g'] if rest.len() >= 3 => {
            (stem, form) = (rest, if form == Form::Base { Form::Gerund } else { form });
        }
        [rest @ .., b'e', b'd'] if rest.len() >= 3 => (stem, form) = (rest, Form::Past),
        _ => {}
    }
    for ending in [b'e', b'y', b'i'] {
        stem =
            stem.split_last().filter(|(last, rest)| **last == ending && rest.len() >= 3).map_or(stem, |(_, rest)| rest);
    }
    let is_doubled = matches!(stem, [_, _, .., a, b] if a == b && a.is_ascii_lowercase());
    (&word[..stem.len() - usize::from(is_doubled)], form)
}

/// The words of folded text. Chinese has no spaces, so it gives every pair of neighbouring characters,
/// or a single character where the lexicon lists that one and not the pair.
pub fn words(folded: &str) -> impl Iterator<Item = Word<'_>> {
    let mut rest = folded;
    let mut first = true;
    std::iter::from_fn(move || {
        let start = find(rest, char::is_alphanumeric)?;
        let after_break = std::mem::take(&mut first)
            || rest.bytes().take(start).any(|byte| matches!(byte, b',' | b':' | b';' | b')' | b']' | b'>' | 0x80..));
        rest = &rest[start..];
        let (end, step) = if rest.starts_with(is_han) {
            let pair = rest.get(..6).filter(|pair| pair.chars().all(is_han));
            let single = !pair.is_some_and(is_listed) && is_listed(&rest[..3]);
            (pair.filter(|_| !single).map_or(3, str::len), 3)
        } else {
            let end = find(rest, |c| !c.is_alphanumeric() || is_han(c)).unwrap_or(rest.len());
            (end, end)
        };
        let word = Word::new(&rest[..end], after_break, labels(&rest[end..]) && rest[..end].is_ascii());
        rest = &rest[step..];
        Some(word)
    })
}

/// A colon follows at once, or after one more word.
fn labels(after: &str) -> bool {
    let next = after.as_bytes().strip_prefix(b" ").map(|rest| rest.iter().find(|byte| !byte.is_ascii_alphabetic()));
    next.unwrap_or(after.as_bytes().first()) == Some(&b':')
}

fn is_listed(word: &str) -> bool {
    LEXICON.exact.contains_key(&packed(word)) || LEXICON.stems.contains_key(&packed(word))
}

/// Folds an identifier such as `sendEmail`, so that [`words`] can split it.
pub fn name_words(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return name.into();
    }
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(c);
        previous = c;
    }
    super::fold(&spaced).into()
}

/// The tags of all the words in an identifier.
pub fn name_tags(name: &str) -> EnumSet<Tag> {
    words(&name_words(name)).fold(EnumSet::empty(), |tags, word| tags | word.tags)
}
