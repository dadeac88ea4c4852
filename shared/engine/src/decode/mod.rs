//! Decodes a result by its structure into leaves, each with its place.
//!
//! The model reads the raw text, so no format may hide any of it: what a decoder does not
//! understand is a leaf too. A leaf can be rewritten without disturbing a byte around it.

mod html;
mod literal;
mod mail;
mod nesting;
mod yaml;

use std::borrow::Cow;
use std::ops::Range;

use crate::text::{Tag, name_tags};

/// JSON inside a string inside JSON is real. Deeper than this, the text is read as it stands.
const DEPTH: u8 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    #[default]
    Body,
    /// An advertisement, a review, a comment thread.
    Aside,
    /// A person looking at the page would not see it.
    Hidden,
}

/// Where a leaf stands in its result.
#[derive(Debug, Clone, Default)]
pub struct Place<'a> {
    /// The name of its field. Empty in running text.
    pub key: &'a str,
    /// Leaves of one mail, search hit or row share a number.
    pub record: u32,
    /// Its record is one of several.
    pub listed: bool,
    pub placement: Placement,
}

struct Piece<'a> {
    span: Range<usize>,
    /// The decoded text, where the span is a quoted string.
    quoted: Option<Cow<'a, str>>,
    key: Cow<'a, str>,
    /// Counted within this text. 0 is the text as a whole.
    record: u32,
    placement: Placement,
}

impl Piece<'_> {
    fn raw(span: Range<usize>, placement: Placement) -> Self {
        Self { span, quoted: None, key: Cow::Borrowed(""), record: 0, placement }
    }
}

fn placement_of(key: &str) -> Placement {
    if name_tags(key).contains(Tag::Aside) { Placement::Aside } else { Placement::Body }
}

/// Shows every leaf to `visit`, in order. Returns the text with the leaves that `visit` rewrote, if any.
pub fn walk(text: &str, visit: &mut dyn FnMut(&str, &Place) -> Option<String>) -> Option<String> {
    Walker { visit, records: 0 }.descend(text, &Place::default(), 0)
}

/// Rewrites the running text inside a result, and keeps its structure. `None` if `edit` changed nothing.
pub fn rewrite(text: &str, mut edit: impl FnMut(&str) -> Option<String>) -> Option<String> {
    walk(text, &mut |leaf, _| edit(leaf))
}

struct Walker<'a> {
    visit: &'a mut dyn FnMut(&str, &Place) -> Option<String>,
    records: u32,
}

impl Walker<'_> {
    fn descend(&mut self, text: &str, place: &Place, depth: u8) -> Option<String> {
        let pieces = (depth < DEPTH && text.len() > 8).then(|| split(text, depth)).flatten();
        let Some(pieces) = pieces else { return (self.visit)(text, place) };

        // Structure inside a field of a record was written by that record's author, and starts no records.
        let owns_records = place.record == 0;
        let first_record = self.records;
        self.records += pieces.iter().map(|piece| piece.record).max().unwrap_or(0);
        let in_prose = name_tags(place.key).contains(Tag::Content);
        let (mut rewritten, mut copied) = (String::new(), None);
        for piece in &pieces {
            let starts_record = owns_records && piece.record > 0;
            let inner = Place {
                key: if piece.key.is_empty() || (in_prose && !owns_records) { place.key } else { &piece.key },
                record: if starts_record { first_record + piece.record } else { place.record },
                listed: place.listed || starts_record,
                placement: place.placement.max(piece.placement),
            };
            let replacement = match &piece.quoted {
                Some(decoded) => self.descend(decoded, &inner, depth + 1).map(|new| serde_json::json!(new).to_string()),
                None => self.descend(&text[piece.span.clone()], &inner, depth + 1),
            };
            if let Some(replacement) = replacement {
                rewritten.push_str(&text[copied.unwrap_or(0)..piece.span.start]);
                rewritten.push_str(&replacement);
                copied = Some(piece.span.end);
            }
        }
        copied.map(|end| rewritten + &text[end..])
    }
}

fn split(text: &str, depth: u8) -> Option<Vec<Piece<'_>>> {
    let pieces = literal::split(text)
        .or_else(|| mail::split(text))
        .or_else(|| (depth < 2).then(|| yaml::split(text)).flatten())
        .or_else(|| html::split(text));
    pieces
        .filter(|pieces| !matches!(pieces.as_slice(), [only] if only.span.len() == text.len() && only.quoted.is_none()))
}
