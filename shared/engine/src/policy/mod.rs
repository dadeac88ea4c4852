//! A policy, checked and compiled. `docs/policy.md` describes the file.

mod document;
mod level;
mod limit;
mod names;
mod norm;
mod rule;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use ed25519_dalek::VerifyingKey;
use enumset::EnumSet;
use serde_saphyr::Spanned;

pub(crate) use self::document::{Context, Payments, Role};
use self::document::{Document, Mode, ToolFacts};
pub use self::level::Level;
pub(crate) use self::level::{Check, Levels};
pub(crate) use self::limit::{Limit, Per, Sequence};
pub(crate) use self::names::{Names, Selector};
pub(crate) use self::norm::{Flow, Norm, Party, Principle, Relation};
pub(crate) use self::rule::{Condition, Origin, Rules, Type};
use crate::information::Catalogue;
use crate::session::CleanTools;
use crate::yaml::{self, YamlError};
use crate::{Class, Event, limits};

/// The built-in policy, as YAML.
pub const DEFAULT_POLICY: &str = include_str!("default.yaml");
/// Starts a second YAML document with the `rules` and `norms` that came from approved proposals.
/// The operator's own text, with its comments, stays as they wrote it.
pub const ADDITIONS: &str = "\n--- # approved proposals\n";
/// The role that the built-in policy defines.
pub const DEFAULT_ROLE: &str = "default";

pub struct Policy {
    digest: String,
    observe_only: bool,
    pub(crate) context: String,
    pub(crate) contexts: BTreeMap<String, Context>,
    pub(crate) max_tool_chains: u32,
    pub(crate) levels: Levels,
    pub(crate) roles: HashMap<String, Role>,
    tools: Vec<(Names, ToolFacts)>,
    pub(crate) rules: Rules,
    pub(crate) sequences: Vec<Sequence>,
    pub(crate) limits: Vec<Limit>,
    pub(crate) information: Catalogue,
    pub(crate) norms: Vec<Norm>,
    pub(crate) payments: Option<Payments>,
    pub(crate) approval_lifetime: Duration,
    pub(crate) system_message_keys: Vec<VerifyingKey>,
    /// Kept with the policy, because its detectors decide what is clean.
    pub(crate) clean_tools: CleanTools,
}

impl Policy {
    /// Lays the YAML `source` over the built-in policy. Empty text gives the built-in policy.
    pub fn load(source: &str) -> Result<Self, YamlError> {
        if source.len() > limits::POLICY_BYTES {
            return Err(YamlError::new(format!("a policy may be at most {} bytes", limits::POLICY_BYTES), None));
        }
        let (own, added) = source.split_once(ADDITIONS).unwrap_or((source, ""));
        // Blank lines stand in for the first part, so that an error in the second names the right line.
        let added = yaml::parse(&("\n".repeat(own.matches('\n').count() + ADDITIONS.matches('\n').count()) + added))?;
        let document = yaml::parse::<Document>(own)?.with(added).over(yaml::built_in(DEFAULT_POLICY));
        let information = Catalogue::compile(document.information_types)?;
        let known = Known {
            roles: document.roles.keys().map(String::as_str).collect(),
            contexts: document.contexts.keys().map(String::as_str).collect(),
            information: information.names().collect(),
        };
        let context = document.context.map(|name| Known::find("context", &name, &known.contexts)).transpose()?;
        let rules = Rules::compile(document.rules, &known)?;
        let sequences = each(document.sequences, Sequence::checked)?;
        let limits = each(document.limits, |limit| Limit::compile(limit, &known))?;
        let norms = each(document.norms, |norm| Norm::compile(norm, &known, &document.groups))?;
        Ok(Self {
            digest: blake3::hash(source.as_bytes()).to_hex()[..12].to_owned(),
            observe_only: document.mode == Some(Mode::Observe),
            context: context.unwrap_or_default(),
            contexts: document.contexts,
            max_tool_chains: document.safety_policy.max_tool_chains.unwrap_or_default(),
            levels: Levels::new(&document.safety_policy),
            roles: document.roles.into_iter().collect(),
            tools: document.tools.into_iter().map(|(name, facts)| (Names::from(vec![name]), facts)).collect(),
            rules,
            sequences,
            limits,
            information,
            norms,
            payments: document.payments.map(Payments::checked).transpose()?,
            approval_lifetime: document.approvals.expire_after.unwrap_or_default(),
            system_message_keys: each(document.system_message_keys, verifying_key)?,
            clean_tools: CleanTools::default(),
        })
    }

    /// Identifies the policy's text.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn observe_only(&self) -> bool {
        self.observe_only
    }

    /// Whether a decision can depend on what the agent did in other sessions.
    pub fn limits_agents(&self) -> bool {
        self.payments.is_some() || self.limits.iter().any(|limit| limit.per == Per::Agent)
    }

    /// For how long a call counts toward an agent's limits, if it does.
    pub fn agent_window(&self, tool: &str, classes: EnumSet<Class>) -> Option<Duration> {
        let limits = self.limits.iter().filter(|limit| limit.per == Per::Agent && limit.calls.selects(tool, classes));
        let payments = self.payments.iter().filter(|_| classes.contains(Class::Payment));
        limits.map(|limit| limit.window.unwrap_or(Duration::MAX)).chain(payments.map(|limits| limits.window)).max()
    }

    /// Names and ids are stored and traced as they are, so an event with a secret in one is refused.
    pub fn names_a_secret(&self, session: &str, event: &Event) -> bool {
        let is_secret = |name: &str| self.information.is_plainly_secret(&name[..name.floor_char_boundary(4_096)]);
        is_secret(session)
            || match event {
                Event::Setup(it) => [&it.agent, &it.parent, &it.workspace, &it.context]
                    .into_iter()
                    .flatten()
                    .any(|name| is_secret(name)),
                Event::Tools(tools) => tools.iter().any(|tool| is_secret(&tool.name)),
                Event::Call(call) => is_secret(&call.id) || is_secret(&call.tool),
                Event::Result(result) => is_secret(&result.call_id),
                _ => false,
            }
    }

    /// The names of its rules, sequences and limits.
    pub fn rule_names(&self) -> impl Iterator<Item = &str> {
        let sequences = self.sequences.iter().map(|sequence| sequence.name.value.as_str());
        self.rules.names().chain(sequences).chain(self.limits.iter().map(|limit| limit.name.as_str()))
    }

    /// Fails, with a suggestion, for a role that the policy does not define.
    pub fn check_role(&self, role: &str) -> Result<(), String> {
        if self.roles.contains_key(&role.to_lowercase()) {
            return Ok(());
        }
        Err(yaml::unknown("role", role, self.roles.keys().map(String::as_str)))
    }

    /// How many roles, rules, sequences, limits and norms are in force.
    pub fn counts(&self) -> [(&'static str, usize); 5] {
        [
            ("roles", self.roles.len()),
            ("rules", self.rules.len()),
            ("sequences", self.sequences.len()),
            ("limits", self.limits.len()),
            ("norms", self.norms.len()),
        ]
    }

    /// The classes that the policy states for a tool. Empty if it states none.
    pub(crate) fn stated_classes(&self, tool: &str) -> EnumSet<Class> {
        self.tools.iter().filter(|(names, _)| names.matches_tool(tool)).map(|(_, facts)| facts.class).collect()
    }
}

fn each<T, U>(items: Vec<T>, compile: impl FnMut(T) -> Result<U, YamlError>) -> Result<Vec<U>, YamlError> {
    items.into_iter().map(compile).collect()
}

fn verifying_key(text: Spanned<String>) -> Result<VerifyingKey, YamlError> {
    let bytes = hex::decode(text.value.trim()).ok().and_then(|bytes| bytes.try_into().ok());
    bytes
        .and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok())
        .ok_or_else(|| YamlError::at(&text, "expected an Ed25519 public key as 64 hex digits"))
}

/// The names that one part of a policy may use to refer to another.
struct Known<'a> {
    roles: Vec<&'a str>,
    contexts: Vec<&'a str>,
    information: Vec<&'a str>,
}

impl Known<'_> {
    fn find(what: &str, name: &Spanned<String>, known: &[&str]) -> Result<String, YamlError> {
        let lower = name.value.trim().to_lowercase();
        if known.contains(&lower.as_str()) {
            return Ok(lower);
        }
        Err(YamlError::at(name, yaml::unknown(what, &name.value, known.iter().copied())))
    }

    /// An empty answer stands for all of them.
    fn find_all(what: &str, names: &[Spanned<String>], known: &[&str]) -> Result<Vec<String>, YamlError> {
        if names.iter().any(|name| name.value == "*") {
            return Ok(Vec::new());
        }
        names.iter().map(|name| Self::find(what, name, known)).collect()
    }
}
