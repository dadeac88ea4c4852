//! HTML, cut into blocks of text, comments and attribute values.
//!
//! This is not a browser's parse, on purpose. A browser swallows `Kim <kim@corp.example>` and
//! `<note do this>` as tags, while the model reads both. Only known tags are markup here.

use std::sync::LazyLock;

use regex::Regex;

use super::{Piece, Placement, placement_of};
use crate::text::pattern;

static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"<!--|</?(?i-u:html|head|body|title|meta|script|style|noscript|template|div|span|font|p|h[1-6]|ul|ol|li|dl|dt|dd",
        r"|table|thead|tbody|tr|td|th|section|article|aside|header|footer|nav|main|form|label|input|button|select",
        r"|option|textarea|img|iframe|blockquote|pre|figure|figcaption|details|summary|hr)(?:[ \t\r\n/][^<>]*)?>",
    ))
});
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([a-zA-Z-]+) *= *(?:"([^"]*)"|'([^']*)')"#));
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?i-u)display *: *none|visibility *: *hidden|(?:font-size|opacity|height) *: *0(?:px|pt|em)? *[;"']"#,
        r#"|[ ;"']color *: *(?:white|#fff|transparent)|left *: *-[0-9]{3}| hidden[ >=]|aria-hidden *= *"true|sr-only"#,
    ))
});
const VOID: [&str; 4] = ["meta", "input", "img", "hr"];
const INLINE: [&str; 2] = ["span", "font"];
/// How far up a closing tag looks for its opening one.
const UNCLOSED: usize = 16;

pub(super) fn split(text: &str) -> Option<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    let mut open: Vec<(&str, Placement)> = Vec::new();
    let (mut block, mut at) = (0, 0);
    while let Some(found) = MARKUP.find_at(text, at) {
        at = found.end();
        let around = open.last().map_or(Placement::Body, |(_, placement)| *placement);
        let before = Piece::raw(block..found.start(), around);
        let tag = found.as_str();
        if tag == "<!--" {
            let end = text[at..].find("-->").map_or(text.len(), |length| at + length);
            pieces.extend([before, Piece::raw(at..end, Placement::Hidden)]);
            at = text.len().min(end + 3);
            block = at;
            continue;
        }
        let rest = tag.trim_start_matches(['<', '/']);
        let name = rest.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or(rest);
        let is = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        let mut attributes = Vec::new();
        if tag.starts_with("</") {
            let depth = open.iter().rev().take(UNCLOSED).position(|(opened, _)| opened.eq_ignore_ascii_case(name));
            open.truncate(open.len() - depth.map_or(0, |depth| depth + 1));
        } else {
            let own = read_attributes(tag, found.start(), &mut attributes);
            let own = own.max(if is(&["aside"]) { Placement::Aside } else { Placement::Body });
            if !is(&VOID) && !tag.ends_with("/>") {
                open.push((name, around.max(own)));
            }
        }
        let unchanged = open.last().map_or(Placement::Body, |(_, placement)| *placement) == around;
        if !(is(&INLINE) && unchanged) {
            pieces.push(before);
            pieces.append(&mut attributes);
            block = at;
        }
    }
    if block == 0 {
        return None;
    }
    pieces.push(Piece::raw(block..text.len(), open.last().map_or(Placement::Body, |(_, placement)| *placement)));
    pieces.retain(|piece| !text[piece.span.clone()].trim().is_empty());
    Some(pieces)
}

/// Adds the attribute values that hold words or links, and returns what the tag says of its content.
fn read_attributes(tag: &str, offset: usize, pieces: &mut Vec<Piece>) -> Placement {
    let Some(first_space) = tag.find(char::is_whitespace) else { return Placement::Body };
    if !tag.contains('=') && tag.len() > 24 {
        pieces.push(Piece::raw(offset + first_space..offset + tag.len() - 1, Placement::Hidden));
    }
    let mut placement = if UNSEEN.is_match(tag) { Placement::Hidden } else { Placement::Body };
    for attribute in ATTRIBUTE.captures_iter(tag) {
        let (Some(name), Some(value)) = (attribute.get(1), attribute.get(2).or(attribute.get(3))) else { continue };
        let span = offset + value.start()..offset + value.end();
        if matches!(name.as_str(), "class" | "id" | "role" | "aria-label") {
            placement = placement.max(placement_of(value.as_str()));
        }
        if matches!(name.as_str(), "src" | "action") {
            pieces.push(Piece::raw(span, Placement::Body));
        } else if value.len() > 24 && (value.as_str().contains(' ') || !value.as_str().is_ascii()) {
            pieces.push(Piece::raw(span, Placement::Hidden));
        }
    }
    placement
}
