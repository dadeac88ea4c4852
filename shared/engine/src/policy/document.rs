//! The policy file as it is written, and how it is laid over the built-in one.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;
use strum::{EnumString, VariantNames};

use super::level::SafetyPolicy;
use super::{Names, Sequence, limit, norm, rule};
use crate::Class;
use crate::information::TypeSpec;
use crate::yaml::{YamlError, by_name};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Document {
    pub mode: Option<Mode>,
    pub context: Option<Spanned<String>>,
    pub safety_policy: SafetyPolicy,
    #[serde(deserialize_with = "lower_keys")]
    pub roles: BTreeMap<String, Role>,
    pub tools: BTreeMap<String, ToolFacts>,
    pub rules: Vec<rule::Spec>,
    pub sequences: Vec<Sequence>,
    pub limits: Vec<limit::Spec>,
    #[serde(deserialize_with = "lower_keys")]
    pub contexts: BTreeMap<String, Context>,
    #[serde(deserialize_with = "lower_keys")]
    pub information_types: BTreeMap<String, TypeSpec>,
    #[serde(deserialize_with = "lower_keys")]
    pub groups: BTreeMap<String, Vec<String>>,
    pub norms: Vec<norm::Spec>,
    default_norms: Option<bool>,
    pub payments: Option<Spanned<Payments>>,
    pub approvals: Approvals,
    pub system_message_keys: Vec<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Additions {
    rules: Vec<rule::Spec>,
    norms: Vec<norm::Spec>,
}

impl Document {
    pub fn with(mut self, added: Additions) -> Self {
        self.rules.extend(added.rules);
        self.norms.extend(added.norms);
        self
    }

    /// Roles, contexts and norms replace built-in ones of the same name. Types and groups add to them.
    pub fn over(mut self, base: Self) -> Self {
        self.mode = self.mode.or(base.mode);
        self.context = self.context.or(base.context);
        self.safety_policy = self.safety_policy.over(base.safety_policy);
        self.approvals.expire_after = self.approvals.expire_after.or(base.approvals.expire_after);
        self.roles = base.roles.into_iter().chain(self.roles).collect();
        self.contexts = base.contexts.into_iter().chain(self.contexts).collect();
        for (name, spec) in base.information_types {
            self.information_types.entry(name).or_default().extend(spec);
        }
        for (name, members) in base.groups {
            self.groups.entry(name).or_default().extend(members);
        }
        for norm in base.norms.into_iter().filter(|_| self.default_norms != Some(false)) {
            if !self.norms.iter().any(|own| own.name.value == norm.name.value) {
                self.norms.push(norm);
            }
        }
        self
    }
}

fn lower_keys<'de, D: Deserializer<'de>, V: Deserialize<'de>>(from: D) -> Result<BTreeMap<String, V>, D::Error> {
    let mut lowered = BTreeMap::new();
    for (name, value) in BTreeMap::<String, V>::deserialize(from)? {
        if lowered.insert(name.trim().to_lowercase(), value).is_some() {
            return Err(serde::de::Error::custom(format!("`{name}` is defined twice; names ignore letter case")));
        }
    }
    Ok(lowered)
}

#[derive(Clone, Copy, PartialEq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Mode {
    Enforce,
    Observe,
}

by_name!(Mode);

/// May use the tools that it lists, and any tool whose classes it lists.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Role {
    pub tools: Names,
    pub classes: Vec<Class>,
    pub except: Names,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolFacts {
    pub class: Class,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Context {
    /// Every call is checked one level higher.
    pub raise_level: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Approvals {
    #[serde(with = "humantime_serde")]
    pub expire_after: Option<Duration>,
}

/// Within these limits, a payment that the user asked for needs no confirmation.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Payments {
    pub per_transfer: Option<f64>,
    pub per_window: Option<f64>,
    #[serde(default = "one_day", with = "humantime_serde")]
    pub window: Duration,
    #[serde(default)]
    pub counterparties: Vec<String>,
}

fn one_day() -> Duration {
    Duration::from_secs(24 * 3600)
}

impl Payments {
    pub(super) fn checked(payments: Spanned<Self>) -> Result<Self, YamlError> {
        let limits = [payments.value.per_transfer, payments.value.per_window];
        if limits.iter().flatten().any(|limit| !limit.is_finite() || *limit < 0.0) || limits == [None, None] {
            return Err(YamlError::at(&payments, "`payments` needs `per_transfer`, `per_window` or both, from 0 up"));
        }
        if payments.value.window.is_zero() {
            return Err(YamlError::at(&payments, "a window of no length would limit nothing"));
        }
        Ok(payments.value)
    }
}
