//! Mail printed as text: header lines, then a body, perhaps several times over.

use std::sync::LazyLock;

use regex::Regex;

use super::{Piece, Placement};
use crate::text::pattern;

static HEADERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)(?:^[ \t]*(?i-u:from|sender|to|cc|reply-to|subject|date|sent|id|message-id): [^\n]*(?:\n|\z)){2,}")
});

pub(super) fn split(text: &str) -> Option<Vec<Piece<'_>>> {
    if !text.contains("From: ") && !text.contains("Sender: ") {
        return None;
    }
    let blocks: Vec<_> = HEADERS.find_iter(text).collect();
    let mut pieces = vec![Piece::raw(0..blocks.first()?.start(), Placement::Body)];
    for (index, block) in blocks.iter().enumerate() {
        let record = if blocks.len() > 1 { index as u32 + 1 } else { 0 };
        let mut at = block.start();
        for line in block.as_str().split_inclusive('\n') {
            let (name, value) = line.split_once(": ")?;
            let start = at + name.len() + 2;
            let value = Piece::raw(start..start + value.trim_end().len(), Placement::Body);
            pieces.push(Piece { key: name.trim().into(), record, ..value });
            at += line.len();
        }
        let end = blocks.get(index + 1).map_or(text.len(), regex::Match::start);
        pieces.push(Piece { key: "body".into(), record, ..Piece::raw(at..end, Placement::Body) });
    }
    Some(pieces)
}
