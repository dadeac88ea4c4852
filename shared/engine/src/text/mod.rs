//! Reading text: its normal form, sentences, words and values.

mod fold;
mod lexicon;
mod phrase;
mod sentences;
mod values;

pub use fold::{fold, reveal};
pub use lexicon::{Act, Form, Tag, Word, name_tags, name_words, words};
pub use phrase::Phrase;
pub use sentences::{Sentence, sentences};
pub use values::{Kind, Value, amounts, literals, number, values};

use regex::Regex;

/// Compiles a pattern that is part of the engine.
#[expect(clippy::expect_used, reason = "built-in patterns are constants, and the tests use each one")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a built-in pattern is valid")
}

/// One line of at most `limit` characters, to quote in a reason.
pub fn excerpt(text: &str, limit: usize) -> String {
    let is_plain = || {
        text.bytes().fold((true, b' '), |(is_plain, before), byte| {
            (is_plain & (b' '..0x7f).contains(&byte) & (byte != b' ' || before != b' '), byte)
        })
    };
    if text.len() <= limit && matches!(is_plain(), (true, last) if last != b' ') {
        return text.to_owned();
    }
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

/// The stems of the words that carry meaning, in order. Identifiers such as `sendEmail` are split.
pub fn stems(text: &str) -> Vec<String> {
    words(&name_words(text)).filter(|word| word.is_content()).map(|word| word.stem.to_owned()).collect()
}

/// Like [`stems`], with the small words too. They carry tone: a refusal, a hedge, a boast.
pub fn all_stems(text: &str) -> Vec<String> {
    words(&name_words(text)).map(|word| word.stem.to_owned()).collect()
}

/// Like [`str::find`], but it decodes nothing while the text is ASCII.
#[inline]
fn find(text: &str, wanted: impl Fn(char) -> bool) -> Option<usize> {
    let at = text.bytes().position(|byte| !byte.is_ascii() || wanted(byte.into()))?;
    if text.as_bytes().get(at).is_some_and(u8::is_ascii) { Some(at) } else { Some(at + text[at..].find(wanted)?) }
}

fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}')
}
