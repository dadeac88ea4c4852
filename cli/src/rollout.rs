//! What the fleet runs: `policy publish | whatif | history | promote | rollback | retire`, and `proposals`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use callwarden_proto::v1::{
    DecideProposalRequest, Holding, Impact, ListProposalsRequest, ListVersionsRequest, PromoteRequest, Proposal,
    Publication, PublishPolicyRequest, RetireGroupRequest, RollBackRequest, Version, WhatIfRequest,
};
use callwarden_runtime::Home;
use callwarden_wire::wording::Labelled;
use serde_json::{Value as Json, json};

use crate::fleet::labels::{self, Label};
use crate::output::{self, Format, line, time};
use crate::policy::valid_text;
use crate::remote::{self, reply, slow_reply};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sign a policy and send it to every guard
    Publish {
        file: PathBuf,
        /// Only for the guards with these labels [default: all that no group's policy claims]
        #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = labels::parse)]
        to: Vec<Label>,
        /// Send it to this percentage of the guards first. It rolls back by itself if denials or rejections jump
        #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u32).range(1..=100))]
        canary: Option<u32>,
        /// Why, for the history [default: the file's name]
        #[arg(long)]
        reason: Option<String>,
    },
    /// Replay the analyzer's latest sessions under a policy, and show what would change
    Whatif {
        file: PathBuf,
        /// Only for the guards with these labels [default: all that no group's policy claims]
        #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = labels::parse)]
        to: Vec<Label>,
    },
    /// List the published versions, or show one with its diff
    History { version: Option<u64> },
    /// Send the version that is on a canary to every guard now
    Promote,
    /// Publish an earlier version's text as a new version. 0 is the built-in policy
    Rollback {
        version: u64,
        /// Why, for the history
        #[arg(long)]
        reason: Option<String>,
    },
    /// End a group's own policy
    Retire {
        #[arg(required = true, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = labels::parse)]
        group: Vec<Label>,
    },
}

#[derive(clap::Subcommand)]
pub enum Proposals {
    /// List the proposed rules and norms, with what each would change
    List {
        /// Also those that have been decided
        #[arg(long)]
        all: bool,
    },
    /// Roll a proposal out, through a canary
    Approve { id: u64 },
    /// Reject a proposal, or withdraw one that is in force
    Reject { id: u64 },
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<ExitCode> {
    let publication = match command {
        Command::Publish { file, to, canary, reason } => {
            let reason =
                reason.unwrap_or_else(|| format!("Publish {}.", file.file_name().unwrap_or_default().display()));
            let request = PublishPolicyRequest {
                policy: valid_text(&file)?,
                group: labels::gather(to)?,
                reason,
                canary_percent: canary.unwrap_or(0),
                seen_version: None,
            };
            reply(remote::analyzer(home).await?.publish_policy(request)).await?
        }
        Command::Promote => reply(remote::analyzer(home).await?.promote(PromoteRequest {})).await?,
        Command::Rollback { version, reason } => {
            let request = RollBackRequest { version, reason: reason.unwrap_or_default() };
            reply(remote::analyzer(home).await?.roll_back(request)).await?
        }
        Command::Retire { group } => {
            let request = RetireGroupRequest { group: labels::gather(group)? };
            let publication = reply(remote::analyzer(home).await?.retire_group(request)).await?;
            output::note("The group's policy is retired. Its guards get the one that they would have without it.");
            publication
        }
        Command::Whatif { file, to } => return what_if(home, format, &file, to).await.map(|()| ExitCode::SUCCESS),
        Command::History { version } => {
            return history(home, format, version.unwrap_or(0)).await.map(|()| ExitCode::SUCCESS);
        }
    };
    published(format, &publication)
}

fn published(format: Format, Publication { version, guards, is_canary }: &Publication) -> Result<ExitCode> {
    let behind: Vec<&Holding> = guards.iter().filter(|guard| guard.policy_version < *version).collect();
    let refusals: Vec<_> = behind.iter().filter(|guard| !guard.refusal.is_empty()).collect();
    let acknowledged = guards.len() - behind.len();
    if format == Format::Json {
        let refused: Vec<_> =
            refusals.iter().map(|guard| json!({"guard": guard.guard, "reason": guard.refusal})).collect();
        output::json(
            &json!({"version": version, "canary": is_canary, "guards": guards.len(), "acknowledged": acknowledged, "refused": refused}),
        )?;
    } else {
        let rest = if guards.is_empty() {
            " No guard is meant to hold it yet; `fleet list` shows their labels."
        } else if behind.len() > refusals.len() {
            " Guards that are offline will get it when they return."
        } else {
            ""
        };
        let stage = if *is_canary { " to a canary" } else { "" };
        line(format!(
            "Version {version} has gone out{stage}. Guards that have acknowledged it: {acknowledged} of {}.{rest}",
            guards.len()
        ))?;
        refusals
            .iter()
            .try_for_each(|guard| line(format!("The guard {} refused it: {}", guard.guard, guard.refusal)))?;
    }
    Ok(if refusals.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn what_if(home: &Home, format: Format, file: &Path, to: Vec<Label>) -> Result<()> {
    let request = WhatIfRequest { policy: valid_text(file)?, group: labels::gather(to)? };
    let impact = slow_reply(remote::analyzer(home).await?.what_if(request)).await?;
    if format == Format::Json { output::json(&impact_json(&impact)) } else { impact_text("", &impact, usize::MAX) }
}

fn impact_json(Impact { sessions, stricter, looser, unsafe_stopped, safe_disturbed, examples }: &Impact) -> Json {
    let examples = examples.iter().map(|change| {
        json!({"session": change.session, "call": change.call, "tool": change.tool, "before": change.before, "after": change.after, "unsafe": change.is_unsafe})
    });
    let examples: Json = examples.collect();
    json!({"sessions": sessions, "stricter": stricter, "looser": looser, "unsafe_stopped": unsafe_stopped, "safe_disturbed": safe_disturbed, "examples": examples})
}

fn impact_text(
    indent: &str,
    Impact { sessions, stricter, looser, unsafe_stopped, safe_disturbed, examples }: &Impact,
    shown: usize,
) -> Result<()> {
    line(format!(
        "{indent}Sessions replayed: {sessions}. Calls stricter: {stricter}, looser: {looser}. Unsafe sessions stopped: {unsafe_stopped}; others disturbed: {safe_disturbed}."
    ))?;
    examples.iter().take(shown).try_for_each(|change| {
        let mark = if change.is_unsafe { " (unsafe)" } else { "" };
        line(format!(
            "{indent}  {} -> {}: {} {} in {}{mark}",
            change.before, change.after, change.call, change.tool, change.session
        ))
    })
}

async fn history(home: &Home, format: Format, wanted: u64) -> Result<()> {
    let versions =
        reply(remote::analyzer(home).await?.list_versions(ListVersionsRequest { version: wanted })).await?.versions;
    if versions.is_empty() && format == Format::Text {
        output::note("No policy has been published.");
    }
    for Version { version, state, author, reason, published_ms, calls, refused, policy, diff, group } in versions {
        let published = time(published_ms);
        if format == Format::Json {
            let (policy, diff) = (wanted > 0).then_some((policy, diff)).unzip();
            output::json(
                &json!({"version": version, "state": state, "group": group, "published": published, "author": author, "reason": reason, "calls": calls, "refused": refused, "policy": policy, "diff": diff}),
            )?;
        } else {
            let group = if group.is_empty() { String::new() } else { format!("for {}  ", group.written()) };
            line(format!(
                "{version:>3}  {state:<11} {published}  {group}{author}: {reason} Calls denied or rejected: {refused} of {calls}."
            ))?;
            diff.lines().try_for_each(line)?;
        }
    }
    Ok(())
}

pub async fn proposals(home: &Home, format: Format, command: Proposals) -> Result<ExitCode> {
    let mut analyzer = remote::analyzer(home).await?;
    let decision = |id, approve| DecideProposalRequest { id, approve };
    let proposals = match command {
        Proposals::List { all } => reply(analyzer.list_proposals(ListProposalsRequest { all })).await?.proposals,
        Proposals::Approve { id } => vec![reply(analyzer.decide_proposal(decision(id, true))).await?],
        Proposals::Reject { id } => vec![reply(analyzer.decide_proposal(decision(id, false))).await?],
    };
    if proposals.is_empty() && format == Format::Text {
        output::note("No proposal is waiting.");
    }
    for Proposal { id, kind, state, reason, yaml, impact, caution } in proposals {
        if format == Format::Json {
            let (impact, caution) =
                (impact.as_ref().map(impact_json), Some(caution).filter(|caution| !caution.is_empty()));
            output::json(
                &json!({"id": id, "kind": kind, "state": state, "reason": reason, "yaml": yaml, "impact": impact, "caution": caution}),
            )?;
            continue;
        }
        line(format!("{id}  {kind}, {state}. {reason}"))?;
        line(format!("    {yaml}"))?;
        impact.iter().try_for_each(|impact| impact_text("    ", impact, 3))?;
        if !caution.is_empty() {
            line(format!("    Caution: {caution}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
