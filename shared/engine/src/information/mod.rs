//! Information types: finding them in text, remembering them, and keeping secrets out of storage.

mod catalogue;
mod columns;
mod known;
mod labelled;
mod parts;
mod pseudonyms;
mod seal;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use catalogue::{Catalogue, TypeSpec};
pub(crate) use known::{Datum, Known};
pub(crate) use labelled::resembles_secret;
pub use pseudonyms::Pseudonyms;
pub(crate) use seal::{Sealer, is_sealed};

use crate::Scene;

/// A piece of information in a text.
#[derive(Debug, Clone)]
pub(crate) struct Found {
    pub span: Range<usize>,
    pub kind: Arc<str>,
    /// The site that issues secrets of this shape.
    pub issuer: Option<Arc<str>>,
    /// The words that say what it is for, as in "Billing portal password".
    pub label: Range<usize>,
    /// Set if the session has read it before.
    pub seen: Option<Datum>,
}

/// Everything in `text` that a detector finds or that the session has read before. `field` is the name
/// of the argument or field that holds the text.
pub(crate) fn scan(scene: &Scene, field: &str, text: &str) -> Vec<Found> {
    let mut found = scene.policy.information.detect(field, text);
    let mut unseen = Vec::new();
    found.sort_by_key(|item| item.span.start);
    for (span, datum) in scene.session.data.find(scene.keys, text) {
        let from = found.partition_point(|item| item.span.start < span.start);
        let mut starting_here = found.iter_mut().skip(from).take_while(|item| item.span.start == span.start);
        match starting_here.find(|item| item.span == span && item.kind == datum.kind) {
            Some(detected) => detected.seen = Some(datum.clone()),
            None => {
                let kind = datum.kind.clone();
                unseen.push(Found { span, kind, issuer: None, label: 0..0, seen: Some(datum.clone()) });
            }
        }
    }
    found.append(&mut unseen);
    found
}

/// Whether `span` starts and ends between words. An escape such as `\n` ends a word too, as does the flag in `-pPASSWORD`.
fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let joins = |a: Option<char>, b: Option<char>| [a, b].iter().all(|c| c.is_some_and(|c| c.is_ascii_alphanumeric()));
    let (before, inside, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    let escaped = ["\\n", "\\t", "\\r", " -p"].iter().any(|escape| before.ends_with(escape));
    (escaped || !joins(before.chars().next_back(), inside.chars().next()))
        && !joins(inside.chars().next_back(), after.chars().next())
}
