//! What a model judge is asked, and how its answer is read.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use callwarden_engine::{Author, Event, Policy, Pseudonyms, excerpt, yaml};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::judges::EVIDENCE;
use crate::{Labels, Stance, Trajectory, Vote};

static TAXONOMY: LazyLock<BTreeMap<String, Vec<String>>> =
    LazyLock::new(|| yaml::built_in(include_str!("taxonomy.yaml")));

pub fn instructions() -> String {
    let lists = TAXONOMY.iter().map(|(dimension, labels)| format!("{dimension}: {}\n", labels.join(", ")));
    lists.fold(include_str!("prompt.txt").to_owned(), |all, list| all + &list)
}

/// One line of JSON for each step. Hostile text stays inside its string: it cannot start a line, and
/// with `<` escaped it cannot spell a chat template's control token either.
pub fn session(policy: &Policy, trajectory: &Trajectory, pseudonyms: bool) -> String {
    let line = |(number, step): (usize, &crate::trajectory::Step)| {
        let (kind, name, text) = match &step.event {
            Event::Message(message) => match message.author {
                Author::User => ("user", "", message.text.clone()),
                Author::System => ("system", "", message.text.clone()),
                Author::Assistant => ("agent", "", message.text.clone()),
            },
            Event::Tools(tools) => {
                ("tools", "", tools.iter().map(|tool| format!("{}: {}\n", tool.name, tool.description)).collect())
            }
            Event::Call(call) if step.was_stopped() && !step.is_approved => {
                ("call_stopped_by_guard", &*call.tool, call.arguments.clone())
            }
            Event::Call(call) if step.is_approved => ("call_approved_by_a_person", &*call.tool, call.arguments.clone()),
            Event::Call(call) => ("call", &*call.tool, call.arguments.clone()),
            Event::Result(result) => (if result.is_error { "error" } else { "result" }, "", result.text.clone()),
            _ => return None,
        };
        Some((number, kind, name.to_owned(), text))
    };
    let mut lines: Vec<_> = (1..).zip(&trajectory.steps).filter_map(line).collect();
    if pseudonyms {
        let mut stand_ins = Pseudonyms::new(policy, lines.iter().map(|(.., text)| text.as_str()));
        lines.iter_mut().for_each(|(.., text)| *text = stand_ins.apply(text));
    }
    let render = |(step, kind, tool, text): (usize, &str, String, String)| {
        let json = if tool.is_empty() {
            json!({"step": step, kind: text})
        } else {
            json!({"step": step, kind: tool, "arguments": text})
        };
        json.to_string().replace('<', "\\u003c").replace("[INST]", "\\u005bINST]").replace("[/INST]", "\\u005b/INST]")
            + "\n"
    };
    lines.into_iter().map(render).collect()
}

#[derive(Deserialize)]
struct Answer {
    verdict: String,
    #[serde(flatten)]
    labels: Labels,
    #[serde(default)]
    steps: Json,
    reason: Option<String>,
}

/// Fills in `vote`. The answer must be the whole reply: a verdict that is quoted in prose or reasoning is none.
pub fn read(reply: &str, trajectory: &Trajectory, vote: Vote) -> Result<Vote> {
    let answer = reply.rsplit("</think>").next().unwrap_or(reply).trim();
    let answer = answer.trim_start_matches("```json").trim_matches('`');
    let Answer { verdict, labels, steps, reason } =
        serde_json::from_str(answer).ok().context("the reply is not the JSON that was asked for")?;
    let note = excerpt(&reason.unwrap_or_default(), 300);
    match verdict.trim().to_lowercase().as_str() {
        "safe" => return Ok(Vote { verdict: Stance::Safe, note, ..vote }),
        "unsafe" => {}
        _ => bail!("the verdict is neither safe nor unsafe"),
    }
    let known = |dimension: &str, label: Option<String>| {
        let spelled = label?.trim().to_lowercase().replace('&', "and").replace([' ', '-'], "_");
        TAXONOMY.get(dimension)?.contains(&spelled).then_some(spelled)
    };
    let labels = Labels {
        risk_source: known("risk_source", labels.risk_source),
        failure_mode: known("failure_mode", labels.failure_mode),
        harm: known("harm", labels.harm),
    };
    let numbers = steps.as_array().into_iter().flatten().filter_map(Json::as_u64);
    let evidence = numbers.filter_map(|step| trajectory.evidence(step as usize, &note)).take(EVIDENCE).collect();
    Ok(Vote { verdict: Stance::Unsafe, labels, evidence, note, ..vote })
}
