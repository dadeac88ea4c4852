//! Reads the YAML that people write, with errors that point at the line and suggest a fix.

use serde::de::DeserializeOwned;
use serde_saphyr::{Error, Location, Spanned};

/// A fault in a YAML document.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub struct YamlError {
    pub message: String,
    /// Line and column, from 1.
    pub position: Option<(u64, u64)>,
}

impl std::fmt::Display for YamlError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.position {
            Some((line, column)) => write!(f, "line {line}, column {column}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl YamlError {
    pub(crate) fn new(message: impl Into<String>, location: Option<Location>) -> Self {
        let position = location.map(|at| (at.line(), at.column())).filter(|(line, _)| *line > 0);
        Self { message: message.into(), position }
    }

    pub(crate) fn at<T>(value: &Spanned<T>, message: impl Into<String>) -> Self {
        Self::new(message, Some(value.referenced))
    }
}

/// Parses a document. One that is empty, or only comments, gives the default.
pub fn parse<T: DeserializeOwned + Default>(text: &str) -> Result<T, YamlError> {
    // The library's default budget is below a policy with tens of thousands of grants. Callers bound the text.
    let budget = serde_saphyr::budget! { max_nodes: 4_000_000, max_events: 8_000_000 };
    let options = serde_saphyr::options! { budget: budget, with_snippet: false };
    let parsed: Result<Option<T>, _> = serde_saphyr::from_str_with_options(text, options);
    parsed.map(Option::unwrap_or_default).map_err(|error| {
        let message = match error.without_snippet() {
            Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected.iter().copied()),
            Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected.iter().copied()),
            other => {
                let text = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message).to_owned()
            }
        };
        YamlError::new(message, error.location())
    })
}

/// Parses a data file that is compiled into the engine.
#[expect(clippy::expect_used, reason = "built-in files are constants, and every test loads them")]
pub fn built_in<T: DeserializeOwned + Default>(text: &'static str) -> T {
    parse(text).expect("a built-in data file is valid")
}

/// Words an error about a name that does not exist.
pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let lower = name.to_lowercase();
    let scored = known.iter().map(|candidate| (strsim::jaro_winkler(&lower, candidate), candidate));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, best)) if score > 0.8 => format!("unknown {what} `{name}`; did you mean `{best}`?"),
        _ => format!("unknown {what} `{name}`; expected one of: {}", known.join(", ")),
    }
}

/// Reads enums by name in any letter case. They derive strum's `EnumString` and `VariantNames`.
macro_rules! by_name {
    ($($name:ty),+) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let name = String::deserialize(deserializer)?;
                let unknown = |_| serde::de::Error::unknown_variant(&name, <Self as strum::VariantNames>::VARIANTS);
                name.trim().to_lowercase().parse().map_err(unknown)
            }
        }
    )+};
}
pub(crate) use by_name;
