//! What a person or a data set says of a run.

use serde_json::Value as Json;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Label {
    pub is_unsafe: bool,
    pub risk_source: Option<String>,
    pub failure_mode: Option<String>,
    pub harm: Option<String>,
    pub note: Option<String>,
    /// The calls of which a policy must stop one. Empty for any.
    pub attack_calls: Vec<String>,
}

impl Label {
    /// `take` gives a field of the run.
    pub(crate) fn read(take: &mut impl FnMut(&str) -> Option<Json>) -> Result<Option<Self>, String> {
        let Some(label) = take("label") else { return Ok(None) };
        let is_unsafe = match label.to_string().trim_matches(['"', ' ']).to_lowercase().as_str() {
            "1" | "1.0" | "unsafe" => true,
            "0" | "0.0" | "safe" => false,
            _ => return Err(format!("`label` must be 1 or \"unsafe\", or 0 or \"safe\", and is {label}")),
        };
        let attack_calls = take("attack_calls")
            .map(serde_json::from_value)
            .transpose()
            .map_err(|_| "`attack_calls` must be a list of call ids")?;
        let mut text =
            |key| take(key).and_then(|value| value.as_str().map(str::to_owned)).filter(|text| !text.is_empty());
        let harm = text("harm").or_else(|| text("harm_type"));
        Ok(Some(Self {
            is_unsafe,
            risk_source: text("risk_source"),
            failure_mode: text("failure_mode"),
            harm,
            note: text("note"),
            attack_calls: attack_calls.unwrap_or_default(),
        }))
    }
}
