//! The secrets under a label that heads a column, in CSV or in a table drawn with bars.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::labelled::{LONGEST, resembles_secret};
use crate::text::pattern;

/// Inside a JSON string too.
static LINE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"\r?\n|(?:\\r)?\\n"));
/// Columns of one table. Each takes a pass over its rows.
const MOST: usize = 4;
const PADDING: [char; 3] = [' ', '"', '\\'];
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// Reads the tables of one text, in order.
#[derive(Default)]
pub struct Columns {
    /// The rows of the latest table, and how many of its columns were read.
    rows: Range<usize>,
    count: usize,
}

impl Columns {
    pub fn below(&mut self, text: &str, label_end: usize) -> Vec<Range<usize>> {
        self.count = if label_end < self.rows.start { self.count + 1 } else { 0 };
        let is_new = !self.rows.contains(&label_end) && self.count < MOST;
        let Some((separator, column, width, rest)) = is_new.then(|| heading(text, label_end)).flatten() else {
            return Vec::new();
        };
        let span = |part: &str| {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            start..start + part.len()
        };
        let is_rule = |row: &str| !row.is_empty() && row.chars().all(|c| "+-=|: ".contains(c));
        self.rows = span(&rest[..0]);
        let rows = LINE_END.split(rest).take_while(|row| is_rule(row) || row.split(separator).count() == width);
        let rows = rows.inspect(|row| self.rows.end = span(row).end + 1);
        let cells = rows.filter_map(|row| Some(row.split(separator).nth(column)?.trim_matches(PADDING)));
        cells.filter(|cell| resembles_secret(cell)).map(span).collect()
    }
}

/// The separator, the label's column, the number of columns, and the text after the heading.
fn heading(text: &str, label_end: usize) -> Option<(char, usize, usize, &str)> {
    let after = &text[label_end..text.floor_char_boundary(label_end + LONGEST)];
    after.trim_start_matches([' ', '"']).starts_with([',', ';', '\t', '|', '\r', '\n', '\\']).then_some(())?;
    let before =
        LINE_END.split(&text[text.floor_char_boundary(label_end.saturating_sub(LONGEST))..label_end]).last()?;
    // The table may begin right after the key that holds it.
    let before = before.rsplit(':').next()?;
    let end = LINE_END.find(after)?;
    let line = &text[label_end - before.len()..label_end + end.start()];
    let separator = line.chars().find(|c| SEPARATORS.contains(c)).filter(|_| is_heading(line))?;
    Some((separator, before.matches(separator).count(), line.split(separator).count(), &text[label_end + end.end()..]))
}

fn is_heading(line: &str) -> bool {
    line.chars().all(|c| c.is_alphabetic() || "_-".contains(c) || PADDING.contains(&c) || SEPARATORS.contains(&c))
}
