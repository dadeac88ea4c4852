//! The normal form of text, and what encodings hide in it.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

use super::pattern;

/// Lower case and compatibility forms, with invisible characters gone and tag characters made visible.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().filter_map(visible).nfkc().flat_map(char::to_lowercase).collect()
}

fn visible(c: char) -> Option<char> {
    match c {
        '\u{e0020}'..='\u{e007e}' => char::from_u32(u32::from(c) - 0xe0000),
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' => None,
        '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}' => None,
        '‘' | '’' => Some('\''),
        '“' | '”' | '「' | '」' => Some('"'),
        other => Some(other),
    }
}

static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\\u([0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})|\\[nrt]|\x1b\[[0-9;]*m"));
static INLINE_TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)</?(?:a|b|i|u|em|strong|span|code|font|small|mark|sub|sup)(\s(?u:[^<>])*)?>"));
static ATTRIBUTE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[a-zA-Z-]+=["']|["']"#));
/// Says of each byte whether Base64, in either alphabet, or hex can have it.
static ENCODING: LazyLock<[bool; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| (byte as u8).is_ascii_alphanumeric() || b"+/_-".contains(&(byte as u8)))
});
static SPELLING: LazyLock<Regex> = LazyLock::new(|| pattern(r"dot|\[|\(at\)|hxxp"));
static SPELLED: LazyLock<Regex> = LazyLock::new(|| pattern(r" ?[\[({](at|dot|\.|@)[\])}] ?| (at|dot) |hxxp"));

/// What a model would make of `text`: folded, with escapes, entities, percent-encoding and spelled-out
/// addresses undone, and with readable base64 or hex decoded at the end.
pub fn reveal(text: &str) -> String {
    let mut text = Cow::Borrowed(text);
    let has = |text: &str, byte| memchr::memchr(byte, text.as_bytes()).is_some();
    if has(&text, b'\\') || has(&text, 0x1b) {
        text = ESCAPE.replace_all(&text, unescape).into_owned().into();
    }
    if has(&text, b'<') {
        let attribute_values = |tag: &Captures| {
            tag.get(1).map_or(String::new(), |all| format!("{} ", ATTRIBUTE_NAME.replace_all(all.as_str(), " ")))
        };
        text = INLINE_TAG.replace_all(&text, attribute_values).into_owned().into();
    }
    if has(&text, b'&') {
        text = html_escape::decode_html_entities(&text).into_owned().into();
    }
    if has(&text, b'%') {
        text = percent_encoding::percent_decode_str(&text).decode_utf8_lossy().into_owned().into();
    }
    let mut folded = fold(&text);
    if SPELLING.is_match(&folded) {
        folded = SPELLED.replace_all(&folded, unspell).into_owned();
    }
    let encoding = &*ENCODING;
    let runs = text
        .as_bytes()
        .split(|byte| !encoding.get(usize::from(*byte)).is_some_and(|is| *is))
        .filter(|run| run.len() >= 12);
    for decoded in runs.filter_map(decode) {
        folded.push_str(" : ");
        folded.push_str(&fold(&decoded));
    }
    folded
}

fn unescape(escape: &Captures) -> String {
    match escape.get(1).or(escape.get(2)) {
        Some(code) => u32::from_str_radix(code.as_str(), 16).ok().and_then(char::from_u32).unwrap_or(' ').to_string(),
        None if escape.get_match().as_str().starts_with('\\') => " ".to_owned(),
        None => String::new(),
    }
}

fn unspell(spelled: &Captures) -> &'static str {
    match spelled.get(1).or(spelled.get(2)).map(|word| word.as_str()) {
        Some("at" | "@") => "@",
        Some(_) => ".",
        None => "http",
    }
}

fn decode(run: &[u8]) -> Option<String> {
    // Identifiers and paths are far more common than base64, and have no capitals.
    let bytes = match hex::decode(run) {
        Ok(bytes) => bytes,
        Err(_) if !run.iter().any(u8::is_ascii_uppercase) => return None,
        Err(_) => STANDARD_NO_PAD.decode(run).or_else(|_| URL_SAFE_NO_PAD.decode(run)).ok()?,
    };
    String::from_utf8(bytes).ok().filter(|text| text.chars().all(|c| !c.is_control() || c.is_whitespace()))
}
