//! Lists of names with wildcards, and selecting calls by tool and class.

use std::collections::HashSet;

use enumset::EnumSet;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::Class;
use crate::text::{Value, fold};

/// Names in which `*` stands for any text and `?` for one character. Letter case is ignored.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Names {
    exact: HashSet<String, foldhash::fast::RandomState>,
    wild: Vec<Wild>,
    /// Wildcards with a `/`, which alone may match the path of a URL.
    wild_paths: Vec<WildMatch>,
}

/// Nearly all patterns have their only stars at the ends, and need no general matcher.
enum Wild {
    Starts(Box<str>),
    Ends(Box<str>),
    Holds(Box<str>),
    Other(WildMatch),
}

impl Wild {
    fn new(pattern: &str) -> Self {
        match (pattern.starts_with('*'), pattern.trim_matches('*'), pattern.ends_with('*')) {
            (_, inner, _) if inner.contains(['*', '?']) => Self::Other(WildMatch::new(pattern)),
            (false, inner, _) => Self::Starts(inner.into()),
            (_, inner, false) => Self::Ends(inner.into()),
            (_, inner, _) => Self::Holds(inner.into()),
        }
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Starts(text) => name.starts_with(&**text),
            Self::Ends(text) => name.ends_with(&**text),
            Self::Holds(text) => name.contains(&**text),
            Self::Other(pattern) => pattern.matches(name),
        }
    }
}

/// Word processors and chats turn quotes into curly ones, which YAML takes for a part of the name.
pub(super) fn unquoted(name: &str) -> &str {
    name.trim().trim_matches(['“', '”', '‘', '’'])
}

impl From<Vec<String>> for Names {
    fn from(patterns: Vec<String>) -> Self {
        let mut names = Self::default();
        // A tool's name is compared in lower case, and a value in its folded form.
        let spellings = |pattern: &String| {
            let (lower, folded) = (unquoted(pattern).to_lowercase(), fold(unquoted(pattern)));
            (lower != folded).then_some(lower).into_iter().chain([folded])
        };
        for pattern in patterns.iter().flat_map(spellings) {
            // URLs are compared in canonical form, which has neither of these.
            let pattern = pattern.split_once("://").map_or(pattern.as_str(), |(_, rest)| rest);
            let pattern = pattern.strip_prefix("www.").unwrap_or(pattern);
            match (pattern.contains(['*', '?']), pattern.contains('/')) {
                (false, _) => drop(names.exact.insert(pattern.to_owned())),
                (true, false) => names.wild.push(Wild::new(pattern)),
                (true, true) => names.wild_paths.push(WildMatch::new(pattern)),
            }
        }
        names
    }
}

impl Names {
    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.wild.is_empty() && self.wild_paths.is_empty()
    }

    /// `name` must be in lower case.
    pub fn matches(&self, name: &str) -> bool {
        self.exact.contains(name)
            || self.wild.iter().any(|pattern| pattern.matches(name))
            || self.wild_paths.iter().any(|pattern| pattern.matches(name))
    }

    /// A tool of an MCP server goes by its full name and by its own. `tool` must be in lower case.
    pub fn matches_tool(&self, tool: &str) -> bool {
        self.matches(tool) || own_name(tool).is_some_and(|name| self.matches(name))
    }

    /// `*.corp.example` must not match `other.example/x.corp.example`, so hosts are matched apart from paths.
    pub fn matches_value(&self, value: &Value) -> bool {
        let Some(host) = value.host() else { return self.matches(&value.text) };
        let with_path = |pattern: &WildMatch| {
            let source = pattern.pattern();
            let pattern_host = source.split('/').next().unwrap_or_default();
            WildMatch::new(pattern_host).matches(host)
                && (pattern.matches(&value.text) || pattern.matches(&format!("{}/", value.text)))
        };
        self.exact.contains(host)
            || self.exact.contains(&value.text)
            || self.wild.iter().any(|pattern| pattern.matches(host))
            || self.wild_paths.iter().any(with_path)
    }

    /// The names, if none has a wildcard.
    pub fn exactly(&self) -> Option<impl Iterator<Item = &String>> {
        (self.wild.is_empty() && self.wild_paths.is_empty() && !self.exact.is_empty()).then(|| self.exact.iter())
    }
}

/// `send` in `mcp__mail__send`.
pub fn own_name(tool: &str) -> Option<&str> {
    Some(tool.strip_prefix("mcp__")?.split_once("__")?.1)
}

/// Calls to any of the tools, or of any of the classes. With neither, every call.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selector {
    pub tools: Names,
    pub classes: Vec<Class>,
}

impl Selector {
    pub fn selects(&self, tool: &str, classes: EnumSet<Class>) -> bool {
        (self.tools.is_empty() && self.classes.is_empty())
            || self.tools.matches_tool(tool)
            || self.classes.iter().any(|class| classes.contains(*class))
    }
}
