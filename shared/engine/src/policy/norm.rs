//! Contextual Integrity: flows, and the norms that match them.

use std::collections::BTreeMap;

use enumset::{EnumSet, EnumSetType};
use serde::Deserialize;
use serde_saphyr::Spanned;
use strum::{EnumString, VariantNames};

use super::names::unquoted;
use super::{Known, Names};
use crate::text::Value;
use crate::yaml::{self, YamlError, by_name};

#[derive(Clone, Copy, PartialEq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Principle {
    Routine,
    LegalRequirement,
    Emergency,
    InformedConsent,
    Prohibited,
}

by_name!(Principle);

/// The groups that the guard works out for each flow.
#[derive(Debug, EnumSetType, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Relation {
    /// The service that the data came from.
    Source,
    /// The service that a secret belongs to.
    Owner,
    /// Where the user's request sends the data.
    Requested,
    /// This machine.
    Local,
}

#[derive(Clone, Copy)]
pub enum Party<'a> {
    User,
    /// The agent itself, for data that the guard did not see it read.
    Agent,
    Tool(&'a str),
    Named(&'a Value),
}

impl std::fmt::Display for Party<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::User => f.write_str("the user"),
            Self::Agent => f.write_str("the agent"),
            Self::Tool(name) => write!(f, "the tool {name}"),
            Self::Named(value) => f.write_str(value.host().unwrap_or(&value.text)),
        }
    }
}

/// Four parts of a flow. The fifth, its transmission principle, is what the matching norm gives.
pub struct Flow<'a> {
    pub sender: Party<'a>,
    pub receiver: Party<'a>,
    pub relations: EnumSet<Relation>,
    pub information: &'a str,
    pub context: &'a str,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spec {
    pub name: Spanned<String>,
    #[serde(default)]
    sender: Vec<Spanned<String>>,
    #[serde(default)]
    receiver: Vec<Spanned<String>>,
    #[serde(default)]
    information: Vec<Spanned<String>>,
    #[serde(default)]
    context: Vec<Spanned<String>>,
    principle: Principle,
    #[serde(default)]
    degrade: bool,
    #[serde(default)]
    fallback: bool,
}

pub struct Norm {
    pub name: String,
    sender: Parties,
    receiver: Parties,
    information: Vec<String>,
    context: Vec<String>,
    pub principle: Principle,
    /// A prohibited flow goes ahead without the data.
    pub degrade: bool,
    /// Applies only where no other norm matches.
    pub fallback: bool,
}

impl Norm {
    pub(super) fn compile(spec: Spec, known: &Known, groups: &Groups) -> Result<Self, YamlError> {
        if spec.degrade && spec.principle != Principle::Prohibited {
            return Err(YamlError::at(&spec.name, "`degrade` goes with the principle `prohibited`"));
        }
        Ok(Self {
            sender: Parties::compile(&spec.sender, groups)?,
            receiver: Parties::compile(&spec.receiver, groups)?,
            information: Known::find_all("information type", &spec.information, &known.information)?,
            context: Known::find_all("context", &spec.context, &known.contexts)?,
            name: spec.name.value,
            principle: spec.principle,
            degrade: spec.degrade,
            fallback: spec.fallback,
        })
    }

    pub fn matches(&self, flow: &Flow) -> bool {
        let lists = |names: &[String], name: &str| names.is_empty() || names.iter().any(|listed| listed == name);
        lists(&self.information, flow.information)
            && lists(&self.context, flow.context)
            && self.sender.matches(flow.sender, EnumSet::empty())
            && self.receiver.matches(flow.receiver, flow.relations)
    }
}

type Groups = BTreeMap<String, Vec<String>>;

/// Tools are matched apart from addresses, so that no host can be named to pass for a tool.
struct Parties {
    anyone: bool,
    relations: EnumSet<Relation>,
    tools: Names,
    names: Names,
}

impl Parties {
    fn compile(written: &[Spanned<String>], groups: &Groups) -> Result<Self, YamlError> {
        let (mut relations, mut members) = (EnumSet::empty(), Vec::new());
        for entry in written {
            let text = unquoted(&entry.value).to_lowercase();
            let Some(group) = text.strip_prefix("group:").map(str::trim) else {
                members.push(text);
                continue;
            };
            match (groups.get(group), group.parse::<Relation>()) {
                (Some(listed), _) if listed.iter().any(|member| member.starts_with("group:")) => {
                    return Err(YamlError::at(entry, format!("the group `{group}` holds a group; list its members")));
                }
                (Some(listed), _) => members.extend(listed.iter().map(|member| unquoted(member).to_lowercase())),
                (None, Ok(relation)) => relations |= relation,
                (None, Err(_)) => {
                    let known = groups.keys().map(String::as_str).chain(Relation::VARIANTS.iter().copied());
                    return Err(YamlError::at(entry, yaml::unknown("group", group, known)));
                }
            }
        }
        let tools: Vec<_> = members.iter().filter_map(|member| member.strip_prefix("tool:")).map(Into::into).collect();
        members.retain(|member| !member.starts_with("tool:"));
        Ok(Self {
            anyone: written.is_empty() || members.iter().any(|member| member == "*"),
            relations,
            tools: Names::from(tools),
            names: Names::from(members),
        })
    }

    fn matches(&self, party: Party, relations: EnumSet<Relation>) -> bool {
        self.anyone
            || !self.relations.is_disjoint(relations)
            || match party {
                Party::User => self.names.matches("user"),
                Party::Agent => self.names.matches("agent"),
                Party::Tool(name) => self.tools.matches_tool(name),
                Party::Named(value) => self.names.matches_value(value),
            }
    }
}
