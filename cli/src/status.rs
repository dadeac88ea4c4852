//! `status` and `health`.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use callwarden_proto::v1::{AnalyzerStatus, AnalyzerStatusRequest, GuardStatus, GuardStatusRequest};
use callwarden_runtime::{Home, Tier, socket};
use serde_json::json;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::output::{self, Format, line};
use crate::remote::{self, reply};

/// Prints what it can reach, and then fails if a tier that has run in this home is not ready.
pub async fn run(home: &Home, format: Format) -> Result<ExitCode> {
    let (has_guard, has_analyzer) = (home.state(Tier::Guard).exists(), home.state(Tier::Analyzer).exists());
    let has_analyzer = has_analyzer || remote::address().is_some();
    if !has_guard && !has_analyzer {
        bail!("nothing has run in {} yet; start with `callwarden up`", home.path().display());
    }
    let guard = async { reply(remote::guard(home).await?.get_status(GuardStatusRequest {})).await };
    let analyzer = async { reply(remote::analyzer(home).await?.get_status(AnalyzerStatusRequest {})).await };
    // The guard is asked first: whatever it counts as delivered, the analyzer then counts as stored.
    let guard = if has_guard { Some(guard.await) } else { None };
    let analyzer = if has_analyzer { Some(analyzer.await) } else { None };

    let (guard_status, analyzer_status) =
        (guard.as_ref().and_then(|got| got.as_ref().ok()), analyzer.as_ref().and_then(|got| got.as_ref().ok()));
    match format {
        Format::Json => as_json(guard_status, analyzer_status)?,
        Format::Text => as_text(guard_status, analyzer_status)?,
    }
    let is_expected = home.state(Tier::Analyzer).exists();
    let unlinked = guard_status.filter(|guard| (guard.analyzer_configured || is_expected) && !guard.analyzer_connected);
    let fault = unlinked.map(|guard| {
        anyhow!("{}", format!("the guard is not linked to the analyzer yet. {}", guard.analyzer_fault).trim_end())
    });
    if let Some(guard) = guard.transpose()?.filter(|guard| !guard.failure.is_empty()) {
        bail!("in the last minute the guard had to refuse an event: {}", guard.failure);
    }
    analyzer.transpose()?;
    fault.map_or(Ok(ExitCode::SUCCESS), Err)
}

/// Asks nothing of the store or the link: a guard must stay in service without its analyzer.
pub async fn health(home: &Home) -> Result<ExitCode> {
    let mut sockets = vec![(Tier::Guard, home.operator_socket()), (Tier::Analyzer, home.analyzer_socket())];
    sockets.retain(|(tier, _)| home.state(*tier).exists());
    anyhow::ensure!(!sockets.is_empty(), "nothing has run in {} yet", home.path().display());
    for (tier, socket) in sockets {
        let ask = async {
            reply(HealthClient::new(socket::connect(&socket).await?).check(HealthCheckRequest::default())).await
        };
        ask.await.with_context(|| format!("the {} does not answer", tier.name()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn as_json(guard: Option<&GuardStatus>, analyzer: Option<&AnalyzerStatus>) -> Result<()> {
    output::json(&json!({
        "guard": guard.map(|guard| json!({"policy_version": guard.policy_version, "spooled": guard.spooled, "shed": guard.shed})),
        "analyzer": analyzer.map(|analyzer| json!({
            "sessions": analyzer.sessions,
            "calls": analyzer.calls,
            "diagnosed": analyzer.diagnosed,
            "unsafe": analyzer.unsafe_sessions,
            "review": analyzer.review,
            "proposals": analyzer.proposals,
            "shed": analyzer.shed,
            "redelivered": analyzer.redelivered,
            "policy_version": analyzer.policy_version,
        })),
        "guard_id": guard.map(|guard| &guard.guard),
        "linked": guard.map(|guard| guard.analyzer_connected),
        "policy_key": analyzer.map(|analyzer| &analyzer.policy_key),
        "policy": guard.map(|guard| json!({
            "source": guard.policy_source,
            "digest": guard.policy_digest,
            "observe_only": guard.observe_only,
            "error": Some(&guard.policy_error).filter(|error| !error.is_empty()),
        })),
    }))
}

fn as_text(guard: Option<&GuardStatus>, analyzer: Option<&AnalyzerStatus>) -> Result<()> {
    if let Some(guard) = guard {
        let mode = if guard.observe_only { ", observe-only" } else { "" };
        line(format!("guard {}", guard.guard))?;
        line(format!(
            "  policy    {}, version {}, digest {}{mode}",
            guard.policy_source, guard.policy_version, guard.policy_digest
        ))?;
        if !guard.policy_error.is_empty() {
            line(format!("  refused   {}", guard.policy_error))?;
        }
        match (guard.analyzer_configured, guard.analyzer_connected) {
            (false, _) => line("  analyzer  none")?,
            (true, linked) => {
                let state = if linked { "linked" } else { "out of reach" };
                line(format!("  analyzer  {state}; {} records spooled, {} shed", guard.spooled, guard.shed))?;
            }
        }
    }
    if let Some(AnalyzerStatus {
        sessions,
        calls,
        diagnosed,
        unsafe_sessions,
        review,
        proposals,
        policy_version,
        policy_key,
        canary_version,
        ..
    }) = analyzer
    {
        line("analyzer")?;
        line(format!("  stored    sessions: {sessions}, calls: {calls}"))?;
        line(format!(
            "  diagnosed sessions: {diagnosed}, unsafe: {unsafe_sessions}, for review: {review}; proposals waiting: {proposals}"
        ))?;
        let canary = if *canary_version > 0 { format!(", and {canary_version} on a canary") } else { String::new() };
        line(format!("  policy    version {policy_version}{canary}, key {policy_key}"))?;
    }
    Ok(())
}
