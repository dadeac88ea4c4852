//! Typed rules on a call's arguments.

use std::collections::{BTreeMap, HashMap};
use std::time::{SystemTime, UNIX_EPOCH};

use enumset::EnumSet;
use regex::Regex;
use serde::Deserialize;
use serde_saphyr::Spanned;
use strum::{Display, EnumString, VariantNames};

use super::{Known, Names, Selector};
use crate::action::{AMOUNT, RECIPIENT};
use crate::yaml::{self, YamlError, by_name};
use crate::{Class, Millis, Verdict};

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
    require: BTreeMap<String, Spanned<Condition>>,
    #[serde(alias = "verdict", default = "super::limit::deny")]
    otherwise: Verdict,
    reason: Option<String>,
    #[serde(default, with = "humantime_serde")]
    expires: Option<SystemTime>,
}

/// What one argument must be. In a list, each element must be.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    /// The argument may be missing.
    pub optional: bool,
    /// The argument must be missing.
    pub absent: bool,
    #[serde(rename = "type")]
    pub kind: Option<Type>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub max_length: Option<usize>,
    pub one_of: Option<Names>,
    pub none_of: Option<Names>,
    pattern: Option<String>,
    #[serde(skip)]
    pub regex: Option<Regex>,
    pub from: Option<Vec<Origin>>,
    /// `one_of` and `none_of` do not apply to a value that came from one of these.
    pub unless_from: Vec<Origin>,
}

#[derive(Clone, Copy, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Type {
    String,
    Number,
    Integer,
    Boolean,
}

/// Where a value may have come from.
#[derive(Debug, Clone, Copy, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    /// The user's or the operator's own words.
    User,
    /// A structured field of a result, other than the sender of a message.
    Directory,
    /// The sender of a message that the agent read.
    Sender,
    /// Text to which the user's authority reaches.
    Delegated,
}

by_name!(Type, Origin);

pub struct Rule {
    pub name: String,
    pub calls: Selector,
    /// Empty for every role.
    pub roles: Vec<String>,
    /// Empty for a rule that always applies.
    pub require: Vec<(String, Condition)>,
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub expires: Millis,
}

/// Indexed by tool, so that a call meets only the rules that can select it.
#[derive(Default)]
pub struct Rules {
    all: Vec<Rule>,
    by_tool: HashMap<String, Vec<Place>, foldhash::fast::RandomState>,
    general: Vec<Place>,
}

/// A rule's index, and a bit for each of its roles. Most rules are for other roles, and need not be fetched from memory.
type Place = (usize, u64);

fn role_bit(role: &str) -> u64 {
    1 << (role.bytes().fold(0_u8, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.to_ascii_lowercase())) % 64)
}

impl Rules {
    pub(super) fn compile(specs: Vec<Spec>, known: &Known) -> Result<Self, YamlError> {
        let mut rules = Self::default();
        for (index, spec) in specs.into_iter().enumerate() {
            let rule = compile(spec, known)?;
            let place = (index, rule.roles.iter().map(|role| role_bit(role)).reduce(|a, b| a | b).unwrap_or(u64::MAX));
            match rule.calls.tools.exactly().filter(|_| rule.calls.classes.is_empty()) {
                Some(tools) => tools.for_each(|tool| rules.by_tool.entry(tool.clone()).or_default().push(place)),
                None => rules.general.push(place),
            }
            rules.all.push(rule);
        }
        Ok(rules)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|rule| rule.name.as_str())
    }

    /// Those that select a call. A few of them may be for other roles.
    pub fn selecting<'a>(
        &'a self,
        tool: &'a str,
        classes: EnumSet<Class>,
        role: &str,
    ) -> impl Iterator<Item = &'a Rule> {
        let named = [Some(tool), super::names::own_name(tool)].map(|name| self.by_tool.get(name?));
        let bit = role_bit(role);
        let rule = move |(index, roles): &Place| self.all.get(*index).filter(|_| roles & bit != 0);
        let general = self.general.iter().filter_map(rule).filter(move |rule| rule.calls.selects(tool, classes));
        named.into_iter().flatten().flatten().filter_map(rule).chain(general)
    }
}

fn compile(spec: Spec, known: &Known) -> Result<Rule, YamlError> {
    if spec.otherwise == Verdict::Allow {
        return Err(YamlError::at(&spec.name, "a rule can only restrict: use `degrade`, `ask` or `deny`"));
    }
    if spec.otherwise == Verdict::Degrade && spec.require.is_empty() {
        return Err(YamlError::at(&spec.name, "`degrade` needs `require`, to know which arguments to reduce"));
    }
    let mut require = Vec::new();
    for (argument, mut condition) in spec.require {
        let argument = argument.to_lowercase();
        if argument.starts_with('$') && ![RECIPIENT, AMOUNT].contains(&argument.as_str()) {
            return Err(YamlError::at(&condition, yaml::unknown("selector", &argument, [RECIPIENT, AMOUNT])));
        }
        let Condition { min, max, pattern, .. } = &condition.value;
        if min.unwrap_or(f64::MIN).partial_cmp(&max.unwrap_or(f64::MAX)).is_none_or(std::cmp::Ordering::is_gt) {
            return Err(YamlError::at(&condition, "no number lies between `min` and `max`"));
        }
        let regex = pattern.as_ref().map(|pattern| Regex::new(&format!(r"\A(?:{pattern})\z"))).transpose();
        condition.value.regex = regex.map_err(|error| YamlError::at(&condition, format!("bad `pattern`: {error}")))?;
        require.push((argument, condition.value));
    }
    Ok(Rule {
        roles: Known::find_all("role", &spec.roles, &known.roles)?,
        name: spec.name.value,
        calls: Selector { tools: spec.tools, classes: spec.classes },
        require,
        verdict: spec.otherwise,
        reason: spec.reason,
        expires: spec
            .expires
            .map_or(Millis::MAX, |time| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as Millis),
    })
}
