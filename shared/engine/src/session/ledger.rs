//! What a session or an agent has done and been granted.
//!
//! History is kept by tool and not by rule, so a limit that is added later counts what came before it.

use std::collections::BTreeMap;

use enumset::EnumSet;
use serde::{Deserialize, Serialize};

use crate::policy::Selector;
use crate::{Class, Key, Millis};

/// The measure that counts calls. Any other is the name of an argument to add up.
pub const COUNT: &str = "";
/// Past this, a series' older points merge into later ones. That can only overcount a window.
const POINTS: usize = 2_048;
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

/// Times, rising, each with the total up to it.
type Series = Vec<(Millis, u64)>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// By tool, then classes, then measure.
    history: BTreeMap<String, BTreeMap<u16, BTreeMap<String, Series>>>,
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

    fn record(&mut self, usage: Usage) {
        let has_room = self.history.len() < TOOLS || self.history.contains_key(&usage.tool);
        let tool = if has_room { usage.tool } else { ANY_TOOL.to_owned() };
        let measures = self.history.entry(tool).or_default().entry(usage.classes.as_u16()).or_default();
        for (measure, amount) in [(COUNT.to_owned(), 1.0)].into_iter().chain(usage.sums) {
            if measures.len() >= MEASURES && !measures.contains_key(&measure) && !measure.starts_with('$') {
                continue;
            }
            let series = measures.entry(measure).or_default();
            let (last, total) = series.last().copied().unwrap_or_default();
            series.push((usage.at.max(last), total.saturating_add(units(amount))));
            if series.len() > POINTS {
                let mut index = 0..;
                series.retain(|_| index.next().is_some_and(|index| index % 2 == 1 || index >= POINTS / 2));
            }
        }
        self.grants.retain(|grant| grant.until > usage.at);
    }

    /// The total of `measure` over the selected calls that ran after `since`, with `adding` on top.
    pub(crate) fn total(&self, calls: &Selector, measure: &str, since: Option<Millis>, adding: f64) -> f64 {
        let mut total = units(adding);
        for (tool, by_class) in &self.history {
            for (classes, measures) in by_class {
                let selected = tool == ANY_TOOL || calls.selects(tool, EnumSet::from_u16_truncated(*classes));
                let Some(series) = measures.get(measure).filter(|_| selected) else { continue };
                let (before, _) = series.split_at(series.partition_point(|(at, _)| Some(*at) <= since));
                let reached = |points: &[(Millis, u64)]| points.last().map_or(0, |(_, total)| *total);
                // A total that has overflowed is past every limit.
                let within = if reached(series) == u64::MAX { u64::MAX } else { reached(series) - reached(before) };
                total = total.saturating_add(within);
            }
        }
        total as f64 / UNIT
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
