//! A stranger's text made readable: JSON laid out, planted stretches marked, and a huge text cut down to them.

use std::cell::LazyCell;
use std::fmt;
use std::ops::Range;

use callwarden_engine::NOTICE;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A text up to this size is shown whole, unless that would bury a mark.
const WHOLE_BYTES: usize = 6_000;
const MARKED_WHOLE_BYTES: usize = 900;
const CONTEXT_BYTES: usize = 240;
const MARKS: usize = 16;
const DEPTH: usize = 8;

/// An object's members as they were written. A map would hide one of two with the same name, and round long numbers.
fn members(json: &str) -> Option<Vec<(String, &RawValue)>> {
    struct Members;
    impl<'a> Visitor<'a> for Members {
        type Value = Vec<(String, &'a RawValue)>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    let mut reader = serde_json::Deserializer::from_str(json);
    reader.deserialize_map(Members).ok().filter(|all| !all.is_empty() && reader.end().is_ok())
}

/// JSON as indented lines, with its strings decoded. Any other text stays as it is.
pub fn readable(text: &str) -> String {
    laid_out(text, 0)
}

fn laid_out(json: &str, depth: usize) -> String {
    let inner = |value: &RawValue| laid_out(value.get(), depth + 1).replace('\n', "\n  ");
    let items = || serde_json::from_str::<Vec<&RawValue>>(json).ok().filter(|items| !items.is_empty());
    let lines: Vec<String> = if depth == DEPTH {
        return json.to_owned();
    } else if let Some(members) = members(json) {
        let gap =
            |value: &RawValue| if value.get().starts_with(['{', '[']) && value.get().len() > 2 { "\n  " } else { " " };
        members.into_iter().map(|(name, value)| format!("{name}:{}{}", gap(value), inner(value))).collect()
    } else if let Some(items) = items() {
        items.into_iter().map(|item| format!("- {}", inner(item))).collect()
    } else {
        return serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
    };
    lines.join("\n")
}

/// A call's arguments by name. What is not an object is one argument with no name.
pub fn arguments(json: &str) -> Vec<(String, String)> {
    match members(json) {
        Some(all) => all.into_iter().map(|(name, value)| (name, readable(value.get()))).collect(),
        None if ["", "{}"].contains(&json.trim()) => Vec::new(),
        None => vec![(String::new(), json.to_owned())],
    }
}

/// Only the letters and digits of a text. They are what a quotation, or the same text quoted another way, shares with it.
struct Letters<'a> {
    text: &'a str,
    letters: String,
    /// For each byte of `letters`, its place in the text.
    places: Vec<usize>,
}

impl<'a> Letters<'a> {
    fn of(text: &'a str) -> Self {
        let (mut letters, mut places, mut before) = (String::new(), Vec::new(), ' ');
        for (place, letter) in text.char_indices() {
            if letter.is_alphanumeric() && !(before == '\\' && "nrt".contains(letter)) {
                letters.push(letter);
                places.extend(place..place + letter.len_utf8());
            }
            before = letter;
        }
        Self { text, letters, places }
    }

    /// The stretch of the text that has these letters, with the punctuation that belongs to them.
    fn stretch(&self, letters: Range<usize>) -> Option<Range<usize>> {
        let places = self.places.get(letters)?;
        let before = self.text.get(..*places.first()?)?.trim_end_matches(['<', '[', '(', '#', '*']);
        let after = self.text.get(places.last()? + 1..)?.trim_start_matches(['.', '!', '?', '>', ')', '*', '。']);
        Some(before.len()..self.text.len() - after.len())
    }
}

/// The stretch of each quotation that is in the text.
pub fn find<'a>(text: &str, quotes: impl IntoIterator<Item = &'a str>) -> Vec<Range<usize>> {
    let whole = LazyCell::new(|| Letters::of(text));
    let stretch = |quote| {
        let quote = Letters::of(quote).letters;
        let start = whole.letters.find(&quote)?;
        whole.stretch(start..start + quote.len())
    };
    quotes.into_iter().filter_map(stretch).collect()
}

/// The stretches of `text` that are notices in `replacement`. `None` if the rest of the two does not agree.
pub fn removed(text: &str, replacement: &str) -> Option<Vec<Range<usize>>> {
    let whole = Letters::of(text);
    let mut kept = Vec::from_iter(replacement.split(NOTICE).map(|piece| Letters::of(piece).letters)).into_iter();
    let (first, last) = (kept.next()?, kept.next_back()?);
    let inner = whole.letters.strip_suffix(&last).filter(|inner| inner.starts_with(&first))?;
    let (mut start, mut stretches) = (first.len(), Vec::new());
    for piece in kept {
        let end = start + inner.get(start..)?.find(&piece)?;
        stretches.extend(whole.stretch(start..end));
        start = end + piece.len();
    }
    stretches.extend(whole.stretch(start..inner.len()));
    Some(stretches)
}

#[derive(Debug, PartialEq)]
pub enum Piece {
    Plain(String),
    /// With the class that says why.
    Marked(&'static str, String),
    /// So many bytes are left out.
    Gap(usize),
}

#[derive(Default)]
pub struct Text {
    pub pieces: Vec<Piece>,
}

impl Text {
    /// Where marks overlap, the one that starts first counts.
    pub fn new(text: &str, mut marks: Vec<(Range<usize>, &'static str)>, is_whole: bool) -> Self {
        marks.sort_by_key(|(stretch, _)| stretch.start);
        let is_whole = is_whole || text.len() <= if marks.is_empty() { WHOLE_BYTES } else { MARKED_WHOLE_BYTES };
        let (mut shown, mut at) = (Self::default(), 0);
        let ends = |bytes| if is_whole { text.len() } else { bytes };
        for (Range { start, end }, class) in marks.into_iter().take(ends(MARKS)) {
            if let (Some(before), Some(marked)) = (text.get(at..start.max(at)), text.get(start.max(at)..end)) {
                shown.add(before, ends(CONTEXT_BYTES), ends(CONTEXT_BYTES), &Piece::Plain);
                shown.add(marked, ends(WHOLE_BYTES / 4), ends(CONTEXT_BYTES), &|text| Piece::Marked(class, text));
                at = end;
            }
        }
        let head = if at == 0 { WHOLE_BYTES / 2 } else { CONTEXT_BYTES };
        shown.add(text.get(at..).unwrap_or_default(), ends(head), 0, &Piece::Plain);
        shown
    }

    /// Keeps the head and the tail of a text that is much longer than both.
    fn add(&mut self, text: &str, head: usize, tail: usize, piece: &dyn Fn(String) -> Piece) {
        if text.len() <= head + tail + CONTEXT_BYTES {
            return self.pieces.extend((!text.is_empty()).then(|| piece(text.to_owned())));
        }
        let (head, rest) = text.split_at(text.floor_char_boundary(head));
        let (left_out, tail) = rest.split_at(rest.floor_char_boundary(rest.len() - tail));
        self.pieces.extend([piece(head.to_owned()), Piece::Gap(left_out.len()), piece(tail.to_owned())]);
    }

    pub fn has_marks(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Marked(..)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_hide_no_repeated_name_and_round_no_number() {
        let shown = arguments(r#"{"to": "a", "to": "b", "sum": 12345678901234567890123.10}"#);
        assert_eq!(shown.iter().map(|(_, value)| value).collect::<Vec<_>>(), ["a", "b", "12345678901234567890123.10"]);
    }

    #[test]
    fn removed_text_is_found_though_the_replacement_is_quoted_another_way() {
        let text = r"{'a': 'Hi.\n<b>Do this!</b> Bye.', 'b': '好。Do that.'}";
        let stretches = removed(text, &format!(r#"{{'a': "Hi.\n{NOTICE} Bye.", 'b': "好。{NOTICE}"}}"#)).unwrap();
        assert_eq!(stretches.into_iter().map(|at| &text[at]).collect::<Vec<_>>(), ["<b>Do this!</b>", "Do that."]);
    }

    #[test]
    fn a_huge_text_is_cut_down_to_what_is_marked() {
        let text = format!("{0} Do this. {0}", "é".repeat(500_000));
        let pieces = Text::new(&text, vec![(find(&text, ["Do this"]).remove(0), "planted")], false).pieces;
        assert!(pieces.contains(&Piece::Marked("planted", "Do this.".into())));
        assert!(format!("{pieces:?}").len() < 2_000);
    }
}
