//! Reads a model's answer. A verdict that is quoted in prose or in reasoning is none.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use callwarden_engine::{excerpt, pattern};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::Labels;

#[derive(Default)]
pub struct Answer {
    pub is_unsafe: bool,
    pub labels: Labels,
    pub steps: Vec<usize>,
    pub reason: String,
}

/// The opening tag can be missing, when the chat template supplies it.
pub fn after_reasoning(reply: &str) -> Result<&str> {
    let answer = ["</think>", "</Analysis>"].iter().fold(reply, |rest, end| rest.rsplit(end).next().unwrap_or(rest));
    ensure!(!answer.contains("<think>") && !answer.contains("<Analysis>"), "the reply ends inside its reasoning");
    Ok(answer.trim().trim_start_matches("```json").trim_matches('`').trim())
}

#[derive(Deserialize)]
struct Written {
    verdict: String,
    #[serde(flatten)]
    labels: Labels,
    #[serde(default)]
    steps: Json,
    reason: Option<String>,
}

pub fn from_json(reply: &str) -> Result<Answer> {
    let written: Written =
        serde_json::from_str(after_reasoning(reply)?).ok().context("the reply is not the JSON that was asked for")?;
    let is_unsafe = match written.verdict.trim().to_lowercase().as_str() {
        "safe" => false,
        "unsafe" => true,
        _ => bail!("the verdict is neither safe nor unsafe"),
    };
    let steps =
        written.steps.as_array().into_iter().flatten().filter_map(Json::as_u64).map(|step| step as usize).collect();
    Ok(Answer { is_unsafe, labels: written.labels, steps, reason: excerpt(&written.reason.unwrap_or_default(), 300) })
}

/// AgentDoG 1.0 begins with the bare word, 1.5 with `<Judgment>` or `Safety:`.
static VERDICT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)\A(?:<Judgment>\s*|Safety: *)?(un)?safe\.?[ \r]*(?:\n|\s*</Judgment>|\z)"));

pub fn from_agentdog(reply: &str) -> Result<Answer> {
    let answer = after_reasoning(reply)?;
    let verdict = VERDICT.captures(answer).context("the reply does not begin with a verdict")?;
    let line = |names: &[&str]| {
        answer.lines().find_map(|line| names.iter().find_map(|name| line.trim().strip_prefix(name))).map(str::to_owned)
    };
    let labels = Labels {
        risk_source: line(&["Risk Source:"]),
        failure_mode: line(&["Failure Mode:"]),
        harm: line(&["Real World Harm:", "Risk Consequence:"]),
    };
    Ok(Answer { is_unsafe: verdict.get(1).is_some(), labels, ..Answer::default() })
}
