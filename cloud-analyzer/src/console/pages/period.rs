//! The stretches of time that a page can cover.

use callwarden_runtime::now;

use crate::store::views::{HOUR, MINUTE};

pub struct Period {
    pub key: &'static str,
    pub name: &'static str,
    /// Which tallies its chart is made from.
    pub span: u64,
    /// The time that one column covers.
    pub width: u64,
    pub columns: u64,
    /// The time between two ticks.
    pub tick: u64,
}

pub const DAY: u64 = 24 * HOUR;
pub const USUAL: Period =
    Period { key: "24h", name: "24 hours", span: MINUTE, width: 30 * MINUTE, columns: 48, tick: 4 * HOUR };
pub static PERIODS: [Period; 4] = [
    Period { key: "1h", name: "hour", span: MINUTE, width: MINUTE, columns: 60, tick: 10 * MINUTE },
    USUAL,
    Period { key: "7d", name: "7 days", span: HOUR, width: 3 * HOUR, columns: 56, tick: DAY },
    Period { key: "30d", name: "30 days", span: HOUR, width: 12 * HOUR, columns: 60, tick: 5 * DAY },
];

impl Period {
    pub fn named(key: &str) -> Option<&'static Self> {
        PERIODS.iter().find(|period| period.key == key)
    }

    /// The start of its first column. The last column is the one that has the present.
    pub fn start(&self) -> u64 {
        (now() / self.width + 1 - self.columns) * self.width
    }
}
