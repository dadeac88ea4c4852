//! What a session or an agent has done and been granted.
//!
//! History is kept by tool and not by rule, so a limit that is added later counts what came before it.

use std::collections::HashMap;

use enumset::EnumSet;
use serde::{Deserialize, Serialize};

use crate::policy::Selector;
use crate::{Class, Key, Millis};

/// The measure that counts calls. Any other is the name of an argument to add up.
pub const COUNT: &str = "";
/// Past this, a series' older points merge into later ones. That can only overcount a window, and by a small part of it.
const POINTS: usize = 2_048;
/// Calls that no limit counts yet share a point with those this close to them.
const ROUGH: Millis = 10_000;
/// Past this, further tools share one series that every limit counts.
const TOOLS: usize = 1_024;
const ANY_TOOL: &str = "";
const MEASURES: usize = 64;
/// Sums are kept in millionths, so that 0.1 + 0.2 does not exceed 0.3.
const UNIT: f64 = 1e6;

/// One call that ran.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Usage {
    pub at: Millis,
    pub tool: String,
    pub classes: EnumSet<Class>,
    pub sums: Vec<(String, f64)>,
    /// A limit counts it, so its exact time matters.
    pub is_limited: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Granted {
    pub(crate) flow: Key,
    pub(crate) until: Millis,
    pub(crate) approval: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum LedgerChange {
    Restore(Ledger),
    Used(Usage),
    /// Calls on other hosts, and the version of the order that told of them. An order counts once.
    UsedElsewhere(u64, Vec<Usage>),
    Grant(Granted),
    Revoke(String),
}

/// One measure of one tool's calls of the same classes.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Series {
    classes: EnumSet<Class>,
    measure: String,
    /// Times, rising, each with the total up to it.
    points: Vec<(Millis, u64)>,
}

impl Series {
    fn add(&mut self, usage: &Usage, amount: f64) {
        let (last, total) = self.points.last().copied().unwrap_or_default();
        let at = usage.at.max(last);
        if at == last || (!usage.is_limited && at / ROUGH == last / ROUGH) {
            self.points.pop();
        }
        self.points.push((at, total.saturating_add(units(amount))));
        let mut precision = if self.points.len() > POINTS { POINTS as u64 } else { 0 };
        while precision > 0 && self.points.len() > POINTS * 3 / 4 {
            self.thin(at, precision);
            precision /= 2;
        }
    }

    /// Leaves no call later than it was by more than its age divided by `precision`.
    fn thin(&mut self, now: Millis, precision: u64) {
        let mut kept: Vec<(Millis, u64)> = Vec::new();
        for point in &self.points {
            if matches!(kept.as_slice(), [.., before, _] if point.0 - before.0 <= (now - point.0) / precision) {
                kept.pop();
            }
            kept.push(*point);
        }
        self.points = kept;
    }

    fn total(&self, since: Option<Millis>) -> u64 {
        let (before, _) = self.points.split_at(self.points.partition_point(|(at, _)| Some(*at) <= since));
        let reached = |points: &[(Millis, u64)]| points.last().map_or(0, |(_, total)| *total);
        // A total that has overflowed is past every limit.
        if reached(&self.points) == u64::MAX { u64::MAX } else { reached(&self.points) - reached(before) }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// By tool.
    history: HashMap<String, Vec<Series>, foldhash::fast::RandomState>,
    grants: Vec<Granted>,
    last_order: u64,
}

impl Ledger {
    pub fn apply(&mut self, change: LedgerChange) {
        match change {
            LedgerChange::Restore(state) => *self = state,
            LedgerChange::Used(usage) => self.record(usage),
            LedgerChange::UsedElsewhere(order, usages) => {
                if std::mem::replace(&mut self.last_order, order) != order {
                    usages.into_iter().for_each(|usage| self.record(usage));
                }
            }
            LedgerChange::Grant(grant) => self.grants.push(grant),
            LedgerChange::Revoke(approval) => self.grants.retain(|grant| grant.approval != approval),
        }
    }

    fn record(&mut self, mut usage: Usage) {
        let has_room = self.history.len() < TOOLS || self.history.contains_key(&usage.tool);
        let all = self
            .history
            .entry(if has_room { std::mem::take(&mut usage.tool) } else { ANY_TOOL.to_owned() })
            .or_default();
        all.reserve_exact((1 + usage.sums.len()).saturating_sub(all.len()));
        for (measure, amount) in [(COUNT.to_owned(), 1.0)].into_iter().chain(std::mem::take(&mut usage.sums)) {
            let is_optional = all.len() >= MEASURES && measure != COUNT && !measure.starts_with('$');
            match all.iter_mut().find(|series| series.classes == usage.classes && series.measure == measure) {
                Some(series) => series.add(&usage, amount),
                None if is_optional => {}
                None => all.push(Series { classes: usage.classes, measure, points: vec![(usage.at, units(amount))] }),
            }
        }
        self.grants.retain(|grant| grant.until > usage.at);
    }

    /// The total of `measure` over the selected calls that ran after `since`, with `adding` on top.
    pub(crate) fn total(&self, calls: &Selector, measure: &str, since: Option<Millis>, adding: f64) -> f64 {
        let all = self.history.iter().flat_map(|(tool, all)| all.iter().map(move |series| (tool, series)));
        let counted = all.filter(|(tool, series)| {
            series.measure == measure && (*tool == ANY_TOOL || calls.selects(tool, series.classes))
        });
        counted.fold(units(adding), |total, (_, series)| total.saturating_add(series.total(since))) as f64 / UNIT
    }

    pub(crate) fn grant(&self, flow: Key, now: Millis) -> Option<&Granted> {
        self.grants.iter().find(|grant| grant.flow == flow && grant.until > now)
    }

    /// All that a step reads of an agent's ledger, unless [`crate::Policy::limits_agents`].
    pub fn only_grants(&self) -> Self {
        Self { grants: self.grants.clone(), ..Self::default() }
    }

    pub(super) fn without_grants(&self) -> Self {
        Self { history: self.history.clone(), ..Self::default() }
    }
}

fn units(amount: f64) -> u64 {
    (amount * UNIT).round() as u64
}
