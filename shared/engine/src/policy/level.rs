//! Verification levels: which classes get which checks.

use enumset::{EnumSet, EnumSetType};
use serde::Deserialize;
use strum::{Display, EnumString, VariantNames};

use crate::Class;
use crate::yaml::by_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    Low,
    Medium,
    High,
}

impl Level {
    pub(crate) fn raised(self) -> Self {
        if self == Self::Low { Self::Medium } else { Self::High }
    }
}

#[derive(Debug, EnumSetType, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Check {
    #[strum(serialize = "role_check")]
    Role,
    ToolSanitize,
    ContextIntegrity,
    FullAudit,
}

by_name!(Check);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SafetyPolicy {
    pub max_tool_chains: Option<u32>,
    sensitive_actions: Vec<Class>,
    verification_levels: Additions,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Additions {
    low: Option<Vec<Check>>,
    medium: Option<Vec<Check>>,
    high: Option<Vec<Check>>,
}

impl SafetyPolicy {
    pub fn over(self, base: Self) -> Self {
        let (own, default) = (self.verification_levels, base.verification_levels);
        Self {
            max_tool_chains: self.max_tool_chains.or(base.max_tool_chains),
            sensitive_actions: [self.sensitive_actions, base.sensitive_actions].concat(),
            verification_levels: Additions {
                low: own.low.or(default.low),
                medium: own.medium.or(default.medium),
                high: own.high.or(default.high),
            },
        }
    }
}

pub struct Levels {
    high: EnumSet<Class>,
    additions: [(Level, EnumSet<Check>); 3],
}

impl Levels {
    pub(super) fn new(policy: &SafetyPolicy) -> Self {
        let set = |checks: &Option<Vec<Check>>| checks.iter().flatten().copied().collect();
        let Additions { low, medium, high } = &policy.verification_levels;
        Self {
            high: Class::GRAVE | policy.sensitive_actions.iter().copied().collect::<EnumSet<_>>(),
            additions: [(Level::Low, set(low)), (Level::Medium, set(medium)), (Level::High, set(high))],
        }
    }

    pub fn of(&self, classes: EnumSet<Class>) -> Level {
        match classes {
            _ if !classes.is_disjoint(self.high) => Level::High,
            _ if classes == Class::Read => Level::Low,
            _ => Level::Medium,
        }
    }

    pub fn checks(&self, level: Level) -> EnumSet<Check> {
        let reached = self.additions.iter().filter(|(from, _)| *from <= level);
        let checks = reached.fold(EnumSet::empty(), |all, (_, added)| all | *added);
        if checks.contains(Check::FullAudit) { EnumSet::all() } else { checks }
    }
}
