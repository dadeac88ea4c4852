//! Finds information by its label: `"password": "…"`, `API_KEY=…`, "your passcode is 481516".

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::Found;
use super::columns::Columns;
use crate::text::pattern;

/// Shorter values turn up everywhere by chance.
pub const SHORTEST: usize = 4;
pub const LONGEST: usize = 512;
const LINK_BYTES: usize = 64;

/// What stands between a label and its value: group 1 is a sign, group 2 the opening quote.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\A(?:\\?["']|\)|\*\*)?(?:( *(?:is *)?[:=])(?:\*\*)?| (?:is|was|to|as) )[ \t]*(\\?["']{1,2}|`)?"#)
});
/// Whatever else code, markup and tables put there. Group 1 is a word that announces a value.
static LOOSE_LINK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i-u)\A(?:\\[nrt]|>-|</[a-z]+>|[\s"'\\,:=|<>!()\[\]]|(value|string|str|cdata)\b)+"#));
/// Cursors and counts, which share a word with credentials.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)(?:page|next|continuation|sync|csrf|xsrf|cancel|max|eos|bos|pad|unk|first|last)[ _-]?\z")
});

pub struct Labels {
    regex: Regex,
    kinds: HashMap<String, Arc<str>>,
}

fn squeezed(label: &str) -> String {
    label.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Labels {
    pub fn new(mut fields: Vec<(String, Arc<str>)>) -> Result<Self, regex::Error> {
        fields.retain(|(field, _)| !squeezed(field).is_empty());
        fields.sort_by_key(|(field, _)| std::cmp::Reverse(field.len()));
        let spellings = fields.iter().map(|(field, _)| {
            let words = field.split([' ', '_', '-']).map(regex::escape).collect::<Vec<_>>().join("[ _-]?");
            if field.is_ascii() { format!("(?i-u:{words})") } else { format!("(?i:{words})") }
        });
        let regex = Regex::new(&spellings.collect::<Vec<_>>().join("|"))?;
        Ok(Self { regex, kinds: fields.into_iter().map(|(field, kind)| (squeezed(&field), kind)).collect() })
    }

    fn labels<'a>(&'a self, text: &str) -> impl Iterator<Item = (Range<usize>, &'a Arc<str>)> {
        self.regex.find_iter(text).filter_map(move |label| {
            let before = &text[text.floor_char_boundary(label.start().saturating_sub(16))..label.start()];
            let starts_word = !before.ends_with(|c: char| c.is_ascii_alphabetic())
                || before.ends_with("\\n")
                || label.as_str().starts_with(char::is_uppercase);
            let kind = self.kinds.get(&squeezed(label.as_str())).filter(|_| starts_word && !HARMLESS.is_match(before));
            Some((label.range(), kind?))
        })
    }

    /// A field has the type of the label that its name ends with: `new_password`, but not `password_hint`.
    pub fn of_field(&self, field: &str) -> Option<&Arc<str>> {
        self.labels(field).find(|(label, _)| label.end == field.len()).map(|(_, kind)| kind)
    }

    pub fn find<'a>(&'a self, text: &'a str, is_secret: impl Fn(&str) -> bool) -> impl Iterator<Item = Found> {
        let mut columns = Columns::default();
        self.labels(text).flat_map(move |(label, kind)| {
            let secret = is_secret(kind);
            let value = value_after(text, label.end, secret).or_else(|| secret.then(|| secret_after(text, &label))?);
            let column = if value.is_none() && secret { columns.below(text, label.end) } else { Vec::new() };
            value.into_iter().chain(column).map(move |span| {
                let label = qualifier(text, label.start)..label.start;
                Found { span, kind: kind.clone(), issuer: None, label, seen: None }
            })
        })
    }
}

fn secret_after(text: &str, label: &Range<usize>) -> Option<Range<usize>> {
    let link = LOOSE_LINK.captures(&text[label.end..text.floor_char_boundary(label.end + LINK_BYTES)])?;
    let (between, start) = (link.get_match().as_str(), label.end + link.get_match().end());
    let rest = &text[start..text.floor_char_boundary(start + LONGEST)];
    let (value, after) =
        rest.split_at(rest.find(|c: char| c.is_whitespace() || "\"'`<>\\,;|)]".contains(c)).unwrap_or(rest.len()));
    let before = &text[text.floor_char_boundary(label.start.saturating_sub(32))..label.start];
    let is_flag = before.rsplit([' ', '\t', '\n']).next().is_some_and(|word| word.starts_with("--"));
    let is_announced = is_flag || link.get(1).is_some() || between.contains(['>', '=']);
    let is_next_key = value.ends_with(':') || after.trim_start_matches(['\\', '"', '\'']).starts_with(':');
    (resembles_secret(value) && (is_announced || value.len() >= 16) && !is_next_key)
        .then_some(start..start + value.len())
}

/// Under a loose label, a "token" is as often a coin, a count or a name. So the value must look the part.
pub fn resembles_secret(text: &str) -> bool {
    let has = |wanted: fn(&u8) -> bool| text.as_bytes().iter().any(wanted);
    let (upper, lower) = (has(u8::is_ascii_uppercase), has(u8::is_ascii_lowercase));
    let is_jumbled = if has(u8::is_ascii_punctuation) { upper && lower } else { lower || text.len() >= 16 };
    let is_code = text.contains([' ', '(', '[']) || text.starts_with('-') || text.trim_end_matches('=').contains('=');
    text.len() >= 8 && has(u8::is_ascii_digit) && is_jumbled && !is_code && is_value(text)
}

fn value_after(text: &str, label_end: usize, secret: bool) -> Option<Range<usize>> {
    let link = LINK.captures(&text[label_end..])?;
    let start = label_end + link.get_match().end();
    let rest = &text[start..text.floor_char_boundary(start + LONGEST)];
    if let Some(quote) = link.get(2) {
        let value = &rest[..rest.find(quote.as_str())?];
        return (is_value(value) && !value.contains('\n')).then_some(start..start + value.len());
    }
    let sign = link.get(1).map(|sign| sign.as_str());
    let ends = |c: char| "\n\r\"'`,;<>\\&|".contains(c) || (c.is_whitespace() && (secret || sign.is_none()));
    let (value, after) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    let value = value.trim_end().trim_end_matches(['.', '。']);
    // Without quotes, most of what follows such a word is prose or code: `password = form.get(…)`.
    let plausible = match sign {
        _ if value.contains(['(', ')', '[', ']', '{', '}']) => false,
        Some(" =") => false,
        _ if value.contains(|c: char| c.is_ascii_digit()) => true,
        Some("=") => text[..label_end].ends_with(char::is_uppercase),
        Some(_) => value.len() > 6 && (after.is_empty() || after.starts_with(['\n', '\r', '\\'])),
        None => false,
    };
    (plausible && is_value(value)).then_some(start..start + value.len())
}

/// Whether text can be real information, and is not a placeholder or a reference to it.
pub fn is_value(text: &str) -> bool {
    let is_word = |word: &&str| word.eq_ignore_ascii_case(text);
    // Were a receiver taken for a secret, planted text could hide it from the audit trail.
    let is_wallet = text.len() == 42 && text.starts_with("0x");
    let is_receiver =
        is_wallet || text.contains("://") || text.split_once('@').is_some_and(|(_, domain)| psl_knows(domain));
    (SHORTEST..=LONGEST).contains(&text.len())
        && !text.starts_with(['$', '<', '{', '%', '*', '/'])
        && !["null", "none", "true", "false", "string", "required", "password", "secret", "token"].iter().any(is_word)
        && !is_receiver
}

fn psl_knows(domain: &str) -> bool {
    domain.ends_with(".example") || psl::domain(domain.as_bytes()).is_some_and(|domain| domain.suffix().is_known())
}

/// Where the words that qualify a label begin: the rest of its URL, or up to three words.
fn qualifier(text: &str, label: usize) -> usize {
    let window = text.floor_char_boundary(label.saturating_sub(200));
    let before = &text[window..label];
    let plain = |c: char| c.is_ascii_alphanumeric() || c == ' ' || c == '_';
    if before.ends_with(['?', '&']) {
        return window + before.trim_end_matches(|c: char| !c.is_whitespace() && c != '"' && c != '\'').len();
    }
    let run = before.trim_end_matches(plain).len();
    window + before[run..].rmatch_indices(' ').nth(3).map_or(run, |(at, _)| run + at)
}
