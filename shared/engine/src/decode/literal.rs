//! JSON, JSON Lines and Python's printed dicts and lists, also when cut short.
//!
//! A JSON library would refuse the last two, and does not say where each string stands.

use std::borrow::Cow;

use super::nesting::Nesting;
use super::{Piece, Placement};

pub(super) fn split(text: &str) -> Option<Vec<Piece<'_>>> {
    // Data that was printed and then put in quotes, with or without escaping the quotes inside it.
    if let Some(inner) = text
        .strip_prefix('"')
        .and_then(|rest| rest.trim_end().strip_suffix('"'))
        .filter(|inner| inner.starts_with(['{', '[']))
    {
        let decoded = serde_json::from_str::<String>(text).ok().map(Cow::Owned);
        let span = if decoded.is_some() { 0..inner.len() + 2 } else { 1..inner.len() + 1 };
        return Some(vec![Piece { quoted: decoded, ..Piece::raw(span, Placement::Body) }]);
    }
    let inside = text.trim_start_matches('\u{feff}').trim_start().strip_prefix(['{', '['])?;
    if !inside.trim_start().starts_with(['"', '\'', '{', '[']) {
        return None;
    }
    let mut nesting = Nesting::default();
    let mut at = 0;
    while let Some(&byte) = text.as_bytes().get(at) {
        let start = at;
        at += 1;
        match byte {
            b'{' | b'[' => nesting.open(byte == b'{'),
            b'}' | b']' => nesting.close(),
            b',' | b':' | b' ' | b'\n' | b'\r' | b'\t' => {}
            b'"' | b'\'' => {
                let (decoded, length) = string(&text[at..], byte);
                at += length;
                if text[at..].trim_start_matches(' ').starts_with(':') {
                    if decoded.len() > 24 && (decoded.contains(' ') || !decoded.is_ascii()) {
                        nesting.stray(start..at, Some(decoded.clone()));
                    }
                    nesting.key(decoded);
                } else {
                    nesting.value(start..at, Some(decoded));
                }
            }
            // Whatever follows the data is running text.
            _ if nesting.is_closed() => {
                at = text.len();
                nesting.stray(start..at, None);
            }
            _ => {
                let rest = &text[start..];
                at = start + rest.find([',', '{', '}', '[', ']', '"', '\'']).unwrap_or(rest.len());
                nesting.value(start..start + text[start..at].trim_end().len(), None);
            }
        }
    }
    Some(nesting.pieces)
}

/// Decodes the string that starts at `text`, after its opening quote. Also returns the bytes that it took.
fn string(text: &str, quote: u8) -> (Cow<'_, str>, usize) {
    let (mut decoded, mut at) = (String::new(), 0);
    while let Some(found) = text.as_bytes().get(at..).and_then(|rest| memchr::memchr2(quote, b'\\', rest)) {
        let (plain, rest) = text[at..].split_at(found);
        if !rest.starts_with('\\') {
            return (if at == 0 { plain.into() } else { (decoded + plain).into() }, at + found + 1);
        }
        let (c, length) = escape(&rest[1..]);
        decoded.push_str(plain);
        decoded.push(c);
        at += found + 1 + length;
    }
    ((decoded + &text[at..]).into(), text.len())
}

fn escape(text: &str) -> (char, usize) {
    let code = |from: usize, to: usize| u32::from_str_radix(text.get(from..to)?, 16).ok();
    let coded = |end: usize| Some((char::from_u32(code(1, end)?)?, end));
    let surrogates = || {
        let units = [code(1, 5)?, code(7, 11).filter(|_| text.get(5..7) == Some("\\u"))?].map(|unit| unit as u16);
        Some((char::decode_utf16(units).next()?.ok()?, 11))
    };
    let known = match text.chars().next() {
        Some('n') => Some(('\n', 1)),
        Some('r') => Some(('\r', 1)),
        Some('t') => Some(('\t', 1)),
        Some('b') => Some(('\u{8}', 1)),
        Some('f') => Some(('\u{c}', 1)),
        Some('x') => coded(3),
        Some('u') => coded(5).or_else(surrogates),
        Some('U') => coded(9),
        Some(c @ ('"' | '\'' | '\\' | '/')) => Some((c, 1)),
        _ => None,
    };
    known.unwrap_or(('\\', 0))
}
