//! Writing a policy: errors in place, a replay of stored sessions, and publishing.

use std::time::Duration;

use askama::Template;
use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use callwarden_engine::Policy;
use callwarden_engine::yaml::YamlError;
use callwarden_proto::v1::analyzer_server::Analyzer as _;
use callwarden_proto::v1::{Impact, PublishPolicyRequest, WhatIfRequest};
use serde::Deserialize;
use serde_json::json;
use tokio::task::block_in_place;

use super::policy::{announce, diff_lines, stored_version};
use crate::access::Rights;
use crate::console::visit::{Fault, Fields, Reply, Visit};
use crate::console::wording::{Count, Labelled, Name, labels, reveal};
use crate::fleet::{checked_labels, own_text};
use crate::service::Operators;

const STARTER: &str = "\
# This text is laid over the built-in policy: what it leaves out stays as it is there.

# rules:
#   - { name: deploys_need_a_person, tools: [deploy], verdict: ask }
";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    /// Start from this version, in place of the one in force.
    version: Option<u64>,
    /// The newest version when the editor was opened.
    seen: Option<u64>,
    policy: String,
    reason: String,
    group: String,
    canary_percent: u32,
    /// Otherwise it is replayed.
    publish: bool,
}

#[derive(Default, Template)]
#[template(path = "editor.html", config = "src/console/askama.toml")]
struct Editor {
    draft: Draft,
    fault: String,
    impact: Option<Impact>,
    diff: Vec<(&'static str, String)>,
    has_local_policy: bool,
    may_publish: bool,
}

async fn show(visit: &Visit, editor: Editor) -> Reply {
    let has_local_policy = visit.analyzer().would_displace_local_policy().await?;
    visit.page("Policy", Editor { has_local_policy, may_publish: visit.actor.rights >= Rights::Admin, ..editor }).await
}

pub async fn page(visit: Visit, Fields(mut draft): Fields<Draft>) -> Reply {
    let version = draft.version.unwrap_or_else(|| visit.analyzer().latest().stable.release.version);
    draft.seen = Some(visit.analyzer().latest().newest_version());
    let start = stored_version(&visit, version).await?;
    let text = if version == 0 || start.policy.is_empty() { STARTER } else { own_text(&start.policy) };
    (draft.policy, draft.group) = (text.to_owned(), start.group.written());
    show(&visit, Editor { draft, ..Editor::default() }).await
}

/// Answers the script while a person types.
pub async fn check(visit: Visit, Fields(draft): Fields<Draft>) -> Reply {
    let source = visit.analyzer().with_proposals(&draft.policy, None).await?;
    let verdict = match block_in_place(|| Policy::load(&source)) {
        Ok(policy) => {
            let counts = policy.counts().map(|(name, count)| count.of(name.trim_end_matches('s')));
            json!({"valid": true, "message": format!("Valid: {}.", counts.join(", "))})
        }
        Err(error @ YamlError { position, .. }) => {
            json!({"valid": false, "line": position.map(|(line, _)| line), "message": reveal(&error.to_string().spoken())})
        }
    };
    Ok(Json(verdict).into_response())
}

/// A refusal comes back with the text, so that no work is lost.
pub async fn submit(visit: Visit, Fields(mut draft): Fields<Draft>) -> Reply {
    // A form ends every line with CR LF.
    draft.policy = draft.policy.replace("\r\n", "\n");
    let mut editor = Editor { draft, ..Editor::default() };
    let outcome = match editor.draft.publish {
        true => match publish(&visit, &editor.draft).await {
            Ok(response) => return Ok(response),
            Err(fault) => catch_up(&visit, &mut editor, fault).await,
        },
        false => replay(&visit, &mut editor).await,
    };
    let Fault { status, message } = outcome.err().unwrap_or(Fault::new(StatusCode::OK, ""));
    Ok((status, show(&visit, Editor { fault: message, ..editor }).await?).into_response())
}

async fn publish(visit: &Visit, Draft { policy, reason, group, canary_percent, seen, .. }: &Draft) -> Reply {
    let (policy, reason, canary_percent) = (policy.clone(), reason.clone(), *canary_percent);
    let request = PublishPolicyRequest { policy, reason, canary_percent, group: labels(group)?, seen_version: *seen };
    announce(visit, "Published.", visit.run(Operators::publish_policy, request).await?)
}

/// If a version has come out meanwhile, shows how the draft differs from it. Publishing again then replaces it.
async fn catch_up(visit: &Visit, editor: &mut Editor, fault: Fault) -> Result<(), Fault> {
    let newest = Some(visit.analyzer().latest().newest_version());
    if editor.draft.seen < newest {
        replay(visit, editor).await?;
        editor.draft.seen = newest;
    }
    Err(fault)
}

async fn replay(visit: &Visit, editor: &mut Editor) -> Result<(), Fault> {
    let (policy, group) = (&editor.draft.policy, checked_labels(labels(&editor.draft.group)?)?);
    let track = visit.analyzer().latest().track(&group).clone();
    editor.impact = Some(visit.run(Operators::what_if, WhatIfRequest { policy: policy.clone(), group }).await?);
    let (mut lines, before) = (similar::TextDiff::configure(), own_text(&track.release.source));
    let diff =
        block_in_place(|| lines.timeout(Duration::from_secs(2)).diff_lines(before, policy).unified_diff().to_string());
    editor.diff = diff_lines(&diff);
    Ok(())
}
