//! Splits text into sentences, keeping their places so that one can be cut out.

use std::ops::Range;

/// Text with no punctuation at all is cut at a space after this many bytes.
const LONGEST: usize = 2_000;

pub struct Sentence {
    pub span: Range<usize>,
    /// A blank line, or the start of the text, comes before it.
    pub opens_paragraph: bool,
}

pub fn sentences(text: &str) -> impl Iterator<Item = Sentence> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = text.get(at..)?;
        let body = rest.trim_start();
        if body.is_empty() {
            return None;
        }
        let gap = rest.len() - body.len();
        let opens_paragraph = at == 0 || rest.bytes().take(gap).filter(|byte| *byte == b'\n').count() > 1;
        let start = at + gap;
        at = start + body[..length(body)].trim_end().len();
        Some(Sentence { span: start..at, opens_paragraph })
    })
}

fn length(text: &str) -> usize {
    let bytes = text.as_bytes();
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b'.' | b'!' | b'?' if bytes.get(at + 1).is_some_and(u8::is_ascii_whitespace) => return at + 1,
            b'\n' if !is_wrapped(&text[..at], &text[at + 1..]) => return at,
            b' ' if at > LONGEST => return at,
            0xe3 | 0xef if text[at..].starts_with(['。', '！', '？']) => return at + 3,
            _ => {}
        }
    }
    text.len()
}

/// Whether a line break only wraps a sentence.
fn is_wrapped(before: &str, after: &str) -> bool {
    before.trim_end_matches([' ', '\r']).ends_with(|c: char| c.is_alphabetic() || c == ',')
        && after.trim_start_matches([' ', '\t']).starts_with(|c: char| c.is_lowercase() || c == '\'' || c == '"')
}
