//! YAML, as tools print their records.

use std::sync::LazyLock;

use granit_parser::{Event, Parser, ScalarStyle};
use regex::Regex;

use super::Piece;
use super::nesting::Nesting;
use crate::text::pattern;

static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A(?:---\r?\n)?(?:- +)?[A-Za-z_][A-Za-z0-9_.-]*:[ \r\n]"));

/// Much prose is valid YAML too. Only text whose keys are all identifiers is taken for it.
pub(super) fn split(text: &str) -> Option<Vec<Piece<'_>>> {
    if !OPENING.is_match(text) || !text.trim_end().contains('\n') {
        return None;
    }
    let mut nesting = Nesting::default();
    let mut covered = 0;
    let comments = |nesting: &mut Nesting, from: usize, to: usize| {
        if let Some(hash) = text.get(from..to).and_then(|gap| gap.find('#')) {
            let mut at = from + hash;
            for line in text[at..to].split_inclusive('\n') {
                if let Some(hash) = line.find('#') {
                    nesting.stray(at + hash + 1..at + line.trim_end().len(), None);
                }
                at += line.len();
            }
        }
    };
    for event in Parser::new_from_str(text) {
        let (event, span) = event.ok()?;
        match event {
            Event::MappingStart { .. } => nesting.open(true),
            Event::SequenceStart { .. } => nesting.open(false),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => nesting.close(),
            Event::Alias { .. } => return None,
            Event::Scalar { value, style, .. } => {
                let span = span.byte_range().filter(|span| span.start >= covered).unwrap_or(covered..covered);
                comments(&mut nesting, covered, span.start);
                covered = span.end;
                if nesting.wants_key() {
                    if value.contains(' ') || value.len() > 64 {
                        return None;
                    }
                    nesting.key(value);
                } else {
                    let is_block = matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. });
                    nesting.value(span, (!is_block).then_some(value));
                }
            }
            _ => {}
        }
    }
    comments(&mut nesting, covered, text.len());
    (nesting.pieces.len() > 1).then_some(nesting.pieces)
}
