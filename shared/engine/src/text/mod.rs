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

fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}')
}
