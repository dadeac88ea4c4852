//! Rules over history: forbidden sequences, and counts and sums over a window.

use std::time::Duration;

use serde::Deserialize;
use serde_saphyr::Spanned;
use strum::{Display, EnumString, VariantNames};

use super::{Known, Names, Selector};
use crate::yaml::{YamlError, by_name};
use crate::{Class, Verdict};

/// Once a call that `first` selects has run in a session, a call that `then` selects is stopped.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sequence {
    pub name: Spanned<String>,
    pub first: Selector,
    pub then: Selector,
    #[serde(default = "deny")]
    pub verdict: Verdict,
}

pub(super) fn deny() -> Verdict {
    Verdict::Deny
}

fn stopping(name: &Spanned<String>, verdict: Verdict) -> Result<(), YamlError> {
    if verdict.runs() { Err(YamlError::at(name, "`verdict` must be `ask` or `deny` here")) } else { Ok(()) }
}

impl Sequence {
    pub(super) fn checked(self) -> Result<Self, YamlError> {
        stopping(&self.name, self.verdict).map(|()| self)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Per {
    #[default]
    Session,
    Agent,
}

by_name!(Per);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spec {
    name: Spanned<String>,
    #[serde(default)]
    tools: Names,
    #[serde(default)]
    classes: Vec<Class>,
    #[serde(default)]
    roles: Vec<Spanned<String>>,
    #[serde(default)]
    per: Per,
    #[serde(default, with = "humantime_serde")]
    window: Option<Duration>,
    sum: Option<String>,
    max: f64,
    #[serde(default = "deny")]
    verdict: Verdict,
}

pub struct Limit {
    pub name: String,
    pub calls: Selector,
    /// Empty for every role.
    pub roles: Vec<String>,
    pub per: Per,
    /// `None` for all time.
    pub window: Option<Duration>,
    /// The argument to add up. `None` counts calls.
    pub sum: Option<String>,
    pub max: f64,
    pub verdict: Verdict,
}

impl Limit {
    pub(super) fn compile(spec: Spec, known: &Known) -> Result<Self, YamlError> {
        stopping(&spec.name, spec.verdict)?;
        if !spec.max.is_finite() || spec.max < 0.0 || spec.window.is_some_and(|window| window.is_zero()) {
            return Err(YamlError::at(&spec.name, "`max` must be a number from 0 up, and `window` longer than 0"));
        }
        Ok(Self {
            roles: Known::find_all("role", &spec.roles, &known.roles)?,
            name: spec.name.value,
            calls: Selector { tools: spec.tools, classes: spec.classes },
            per: spec.per,
            window: spec.window,
            sum: spec.sum.map(|argument| argument.to_lowercase()),
            max: spec.max,
            verdict: spec.verdict,
        })
    }
}
