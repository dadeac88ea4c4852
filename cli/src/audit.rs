//! `log` and `explain`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use callwarden_engine::Verdict;
use callwarden_proto::v1::{Call, Decision, ExplainRequest, ListDecisionsRequest, Record, record};
use callwarden_runtime::Home;
use callwarden_wire::{verdict_from, verdict_to};
use serde_json::{Value as Json, json};

use crate::approvals;
use crate::output::{self, Format, line, time, verdict_line};
use crate::remote::{self, reply};

#[derive(clap::Args)]
pub struct Filter {
    /// Only this session
    #[arg(long)]
    session: Option<String>,
    /// Only this verdict: allow, degrade, ask or deny
    #[arg(long)]
    verdict: Option<Verdict>,
    /// How many to show
    #[arg(long, short = 'n', default_value_t = 50)]
    limit: u32,
}

fn parts(record: &Record) -> Result<(&Call, &Decision)> {
    let Some(record::Event::Call(checked)) = &record.event else { anyhow::bail!("the record is not of a call") };
    checked.call.as_ref().zip(checked.decision.as_ref()).context("the record has no decision")
}

fn observed(decision: &Decision) -> Option<Verdict> {
    (decision.observed != 0).then(|| verdict_from(decision.observed()))
}

fn summary(record: &Record, call: &Call, decision: &Decision) -> serde_json::Map<String, Json> {
    let fields = [
        ("id", json!(decision.id)),
        ("time", json!(time(record.time_ms))),
        ("session", json!(record.session)),
        ("call", json!(call.id)),
        ("tool", json!(call.tool)),
        ("verdict", json!(verdict_from(decision.verdict()))),
        ("observed", json!(observed(decision))),
        ("rule", json!(decision.rule)),
        ("reason", json!(decision.reason)),
        ("policy_version", json!(decision.policy_version)),
        ("policy_digest", json!(decision.policy_digest)),
    ];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

pub async fn log(home: &Home, format: Format, filter: Filter) -> Result<ExitCode> {
    let verdict = filter.verdict.map(verdict_to).unwrap_or_default().into();
    let request = ListDecisionsRequest { session: filter.session.unwrap_or_default(), verdict, limit: filter.limit };
    let records = reply(remote::guard(home).await?.list_decisions(request)).await?.records;
    if records.is_empty() && format == Format::Text {
        output::note("No decision matches.");
    }
    for record in &records {
        let (call, decision) = parts(record)?;
        if format == Format::Json {
            output::json(&summary(record, call, decision))?;
            continue;
        }
        let would = observed(decision).map(|verdict| format!(" (would {verdict})")).unwrap_or_default();
        let rest = format!("{:<24} {:<20} {}", call.tool, format!("{}{would}", decision.rule), record.session);
        verdict_line(
            format!("{}  {:>11}  ", time(record.time_ms), decision.id),
            verdict_from(decision.verdict()),
            rest,
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn explain(home: &Home, format: Format, id: String) -> Result<ExitCode> {
    let explanation = reply(remote::guard(home).await?.explain(ExplainRequest { id })).await?;
    let record = explanation.record.unwrap_or_default();
    let (call, decision) = parts(&record)?;
    if format == Format::Json {
        let finding = |found: &callwarden_proto::v1::Finding| json!({"verdict": verdict_from(found.verdict()), "rule": found.rule, "reason": found.reason});
        let mut all = summary(&record, call, decision);
        let details = [
            ("role", json!(record.role)),
            ("arguments", output::arguments(&call.arguments_json)),
            (
                "reduced_arguments",
                json!((!decision.arguments_json.is_empty()).then(|| output::arguments(&decision.arguments_json))),
            ),
            ("classes", json!(decision.classes)),
            ("level", json!(decision.level)),
            ("full_audit", json!(decision.full_audit)),
            ("findings", decision.findings.iter().map(finding).collect()),
            ("drop_results", json!(decision.drop_results)),
            ("approval", json!(explanation.approval.as_ref().map(approvals::as_json))),
            ("traceparent", json!(record.traceparent)),
        ];
        all.extend(details.map(|(name, value)| (name.to_owned(), value)));
        return output::json(&all).map(|()| ExitCode::SUCCESS);
    }
    verdict_line("verdict    ", verdict_from(decision.verdict()), format!("by {}", decision.rule))?;
    let audit = if decision.full_audit { ", full audit" } else { "" };
    let rows = [
        ("reason", decision.reason.clone()),
        ("call", format!("{} {}", call.tool, call.arguments_json)),
        ("reduced to", decision.arguments_json.clone()),
        ("classes", format!("{}; level {}{audit}", decision.classes.join(", "), decision.level)),
        ("session", format!("{}, call {}, role {}", record.session, call.id, record.role)),
        ("time", time(record.time_ms)),
        ("policy", format!("version {}, digest {}", decision.policy_version, decision.policy_digest)),
        (
            "approval",
            explanation
                .approval
                .map(|approval| format!("{}, {}", approval.id, approvals::state(&approval)))
                .unwrap_or_default(),
        ),
        (
            "drop",
            decision.drop_results.iter().map(|call| format!("the result of {call}")).collect::<Vec<_>>().join(", "),
        ),
        ("trace", record.traceparent.clone()),
    ];
    rows.iter().filter(|(_, text)| !text.is_empty()).try_for_each(|(name, text)| line(format!("{name:<10} {text}")))?;
    for found in &decision.findings {
        verdict_line("finding    ", verdict_from(found.verdict()), format!("{}: {}", found.rule, found.reason))?;
    }
    Ok(ExitCode::SUCCESS)
}
