//! The geometry of charts. Lengths are percentages, so that a chart fits any width and its text keeps its size.

use super::wording::{Count, percent};

/// One row of a ranking.
pub struct Bar {
    pub label: String,
    pub count: u64,
    /// The class that colours it.
    pub tone: String,
    pub link: Option<String>,
    pub width: f64,
}

impl Bar {
    pub fn new(label: impl Into<String>, count: u64, tone: &str, link: Option<String>) -> Self {
        Self { label: label.into(), count, tone: tone.to_owned(), link, width: 0.0 }
    }
}

pub fn bars(all: impl IntoIterator<Item = Bar>) -> Vec<Bar> {
    let all = Vec::from_iter(all);
    let most = all.iter().map(|bar| bar.count).max().unwrap_or(0);
    all.into_iter().map(|bar| Bar { width: seen(bar.count, most), ..bar }).collect()
}

/// One denial among thousands of calls must still show.
fn seen(count: u64, most: u64) -> f64 {
    if count == 0 { 0.0 } else { percent(count, most).max(1.0) }
}

/// Stacked columns over time.
pub struct Columns {
    pub columns: Vec<Column>,
    pub width: f64,
    /// The lines of the scale: how far down each is, and its value.
    pub scale: Vec<(f64, String)>,
}

pub struct Column {
    pub x: f64,
    pub title: String,
    /// Written under it, or empty.
    pub tick: String,
    /// Each one's tone, top and height.
    pub parts: Vec<(&'static str, f64, f64)>,
}

/// Each stack has a title, a tick, and a count for each tone from the bottom up.
pub fn columns<const N: usize>(tones: [&'static str; N], stacks: Vec<(String, String, [u64; N])>) -> Columns {
    let most = stacks.iter().map(|(_, _, counts)| counts.iter().sum::<u64>()).max().unwrap_or(0);
    let round = (0..18).flat_map(|power| [1, 2, 3, 5].map(|digit| digit * 10_u64.pow(power)));
    let step = round.into_iter().find(|step| 4 * step >= most).unwrap_or(most);
    let (lines, width) = (most.div_ceil(step).max(1), 100.0 / stacks.len().max(1) as f64);
    let column = |(place, (title, tick, counts)): (usize, (String, String, [u64; N]))| {
        let (mut top, mut parts, mut title) = (100.0, Vec::new(), title);
        for (tone, count) in tones.into_iter().zip(counts).filter(|(_, count)| *count > 0) {
            let height = seen(count, lines * step).min(top);
            top -= height;
            parts.push((tone, top, height));
            title += &format!("\n{tone}: {}", count.grouped());
        }
        Column { x: place as f64 * width, title, tick, parts }
    };
    let scale = (0..=lines).map(|line| (100.0 - percent(line, lines), (line * step).grouped())).collect();
    Columns { columns: stacks.into_iter().enumerate().map(column).collect(), width, scale }
}
