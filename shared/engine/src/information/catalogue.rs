//! The information types of a policy, with their detectors.

use std::collections::BTreeMap;
use std::sync::Arc;

use regex::{Regex, RegexSet};
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::labelled::{self, Labels};
use super::{Found, seal, stands_alone};
use crate::policy::Names;
use crate::yaml::YamlError;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TypeSpec {
    /// Stored and sent to the analyzer only as a fingerprint.
    secret: bool,
    /// Names of fields, or labels in text, whose values have this type.
    fields: Vec<String>,
    patterns: Vec<Spanned<PatternSpec>>,
    /// Everything that these tools return has this type.
    tools: Vec<String>,
}

impl TypeSpec {
    pub fn extend(&mut self, other: Self) {
        self.secret |= other.secret;
        self.fields.extend(other.fields);
        self.patterns.extend(other.patterns);
        self.tools.extend(other.tools);
    }
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a regular expression, or {regex, issuer, checksum: luhn}")]
enum PatternSpec {
    Plain(String),
    Full { regex: String, issuer: Option<String>, checksum: Option<Checksum> },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Checksum {
    Luhn,
}

struct Pattern {
    kind: Arc<str>,
    /// Its first group, if it has one, is the information.
    regex: Regex,
    issuer: Option<Arc<str>>,
    checksum: Option<Checksum>,
}

struct Type {
    secret: bool,
    tools: Names,
}

pub struct Catalogue {
    types: BTreeMap<Arc<str>, Type>,
    labels: Labels,
    patterns: Vec<Pattern>,
    /// Says in one pass which patterns are worth running.
    any: RegexSet,
}

impl Catalogue {
    pub fn compile(specs: BTreeMap<String, TypeSpec>) -> Result<Self, YamlError> {
        let (mut types, mut fields, mut patterns) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (name, spec) in specs {
            if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err(YamlError::new(
                    format!("the information type `{name}` may hold only a-z, 0-9 and _"),
                    None,
                ));
            }
            let kind: Arc<str> = name.into();
            fields.extend(spec.fields.into_iter().map(|field| (field, kind.clone())));
            let sealed = Regex::new(&seal::pattern_of(&kind)).ok().filter(|_| spec.secret);
            patterns.extend(sealed.map(|regex| Pattern { kind: kind.clone(), regex, issuer: None, checksum: None }));
            for written in &spec.patterns {
                let (source, issuer, checksum) = match &written.value {
                    PatternSpec::Plain(regex) => (regex, None, None),
                    PatternSpec::Full { regex, issuer, checksum } => (regex, issuer.as_deref(), *checksum),
                };
                let regex =
                    Regex::new(source).map_err(|error| YamlError::at(written, format!("bad pattern: {error}")))?;
                if regex.is_match("") {
                    return Err(YamlError::at(written, "this pattern matches empty text"));
                }
                patterns.push(Pattern { kind: kind.clone(), regex, issuer: issuer.map(Arc::from), checksum });
            }
            types.insert(kind, Type { secret: spec.secret, tools: spec.tools.into() });
        }
        let too_large = |error: regex::Error| YamlError::new(format!("`information_types`: {error}"), None);
        let any = RegexSet::new(patterns.iter().map(|pattern| pattern.regex.as_str())).map_err(too_large)?;
        Ok(Self { types, labels: Labels::new(fields).map_err(too_large)?, patterns, any })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.types.keys().map(|name| &**name)
    }

    pub fn is_secret(&self, kind: &str) -> bool {
        self.types.get(kind).is_some_and(|known| known.secret)
    }

    /// The types of everything that `tool` returns.
    pub fn supplied_by(&self, tool: &str) -> impl Iterator<Item = &Arc<str>> {
        self.types.iter().filter(move |(_, known)| known.tools.matches_tool(tool)).map(|(name, _)| name)
    }

    /// Whether the policy names the tools that hold this type, so that other tools do not.
    pub fn has_suppliers(&self, kind: &str) -> bool {
        self.types.get(kind).is_some_and(|known| !known.tools.is_empty())
    }

    /// The type that a field of this name holds.
    pub fn of_field(&self, field: &str) -> Option<&Arc<str>> {
        self.labels.of_field(field)
    }

    pub fn is_secret_field(&self, field: &str) -> bool {
        self.of_field(field).is_some_and(|kind| self.is_secret(kind))
    }

    /// The whole of `text`, if the name of its field gives it a type.
    pub fn in_field(&self, field: &str, text: &str) -> Option<Found> {
        let kind = self.of_field(field).filter(|_| labelled::is_value(text))?;
        Some(Found { span: 0..text.len(), kind: kind.clone(), issuer: None, label: 0..0, seen: None })
    }

    /// Whether a name has a secret that no ordinary name resembles: one with digits and both letter cases, or an issuer.
    pub fn is_plainly_secret(&self, name: &str) -> bool {
        let is_mixed = |text: &str| {
            [char::is_ascii_digit, char::is_ascii_uppercase, char::is_ascii_lowercase]
                .iter()
                .all(|is| text.chars().any(|c| is(&c)))
        };
        let is_plain = |found: &Found| {
            self.is_secret(&found.kind) && (found.issuer.is_some() || is_mixed(&name[found.span.clone()]))
        };
        let may_hold_one = name.contains([':', '=']) || (name.len() >= 20 && self.any.is_match(name));
        may_hold_one && self.detect("", name).iter().any(is_plain)
    }

    /// What manuals write in a secret's place: `password`, `YOUR_API_KEY`.
    fn is_placeholder(&self, value: &str) -> bool {
        !value.contains(|c: char| c.is_ascii_digit()) && self.is_secret_field(value)
    }

    pub fn detect(&self, field: &str, text: &str) -> Vec<Found> {
        let mut found = Vec::new();
        if text.len() < labelled::SHORTEST {
            return found;
        }
        let matched = self.any.is_match(text).then(|| self.any.matches(text));
        for pattern in matched.into_iter().flatten().filter_map(|index| self.patterns.get(index)) {
            for groups in pattern.regex.captures_iter(text) {
                let value = groups.get(1).unwrap_or_else(|| groups.get_match());
                let is_real = pattern.checksum.is_none_or(|_| luhn(value.as_str()))
                    && !(groups.len() > 1 && self.is_placeholder(value.as_str()));
                if is_real && stands_alone(text, &value.range()) {
                    let (kind, issuer) = (pattern.kind.clone(), pattern.issuer.clone());
                    found.push(Found { span: value.range(), kind, issuer, label: 0..0, seen: None });
                }
            }
        }
        found.extend(self.labels.find(text, |kind| self.is_secret(kind)));
        found.extend(self.in_field(field, text));
        // Where detectors agree, the one that knows the issuer stays, and learns the label.
        found.sort_by(|a, b| (a.span.start, a.span.end, &a.kind).cmp(&(b.span.start, b.span.end, &b.kind)));
        found.dedup_by(|later, kept| {
            let same = later.span == kept.span && later.kind == kept.kind;
            if same && kept.label.is_empty() {
                kept.label = later.label.clone();
            }
            same
        });
        found
    }
}

fn luhn(text: &str) -> bool {
    let digits = text.chars().rev().filter_map(|c| c.to_digit(10));
    let weighted = digits.enumerate().map(|(at, digit)| if at % 2 == 0 { digit } else { digit * 2 % 10 + digit / 5 });
    weighted.sum::<u32>() % 10 == 0
}
