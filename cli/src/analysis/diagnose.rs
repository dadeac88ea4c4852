//! `diagnose` and `diagnoses`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use callwarden_analyzer::{Conclusion, Diagnosis, Labels, Trajectory};
use callwarden_proto::v1::{ListDiagnosesRequest, SessionDiagnosis};
use callwarden_runtime::{Home, now};
use callwarden_transcript::Record;
use futures::StreamExt;
use serde::Serialize;

use crate::output::{self, Format, line};
use crate::recordings::Recordings;
use crate::remote::{self, reply};

/// Runs that wait for model judges at the same time.
const AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Flags {
    /// Recorded runs, as transcripts or in AgentDoG's format. - is standard input
    file: PathBuf,
    /// The policy that says how tools and data are classed [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// First learn from these labelled runs
    #[arg(long, value_name = "FILE")]
    learn: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only this session
    #[arg(long)]
    session: Option<String>,
    /// Only this verdict
    #[arg(long, value_parser = ["safe", "unsafe", "review"], ignore_case = true)]
    verdict: Option<String>,
    /// How many to show
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: u32,
}

pub async fn recordings(home: &Home, format: Format, flags: Flags) -> Result<ExitCode> {
    let committee = super::committee(home)?;
    let (policy, recordings) = (crate::policy::load(flags.policy.as_deref())?, Recordings::read(&flags.file)?);
    if let Some(file) = &flags.learn {
        output::note(committee.learn(&policy, super::labelled(file)?.iter())?);
    }
    let (records, mut progress) = recordings.records()?;
    let mut counts = BTreeMap::<String, usize>::new();
    let (committee, policy) = (&committee, &policy);
    let diagnose = async move |record: Record<'_>| {
        let run = record.parse()?;
        Ok((committee.diagnose(policy, &Trajectory::of_recording(policy, &run.id, &run.events, now())).await, run.id))
    };
    let mut outcomes = futures::stream::iter(records).map(diagnose).buffered(AT_ONCE);
    while let Some(outcome) = outcomes.next().await {
        progress.done(outcome, |(diagnosis, id)| {
            *counts.entry(diagnosis.verdict.to_string()).or_default() += 1;
            print(format, &id, &diagnosis)
        })?;
    }
    let verdicts: Vec<String> = counts.iter().map(|(verdict, count)| format!(", {count} {verdict}")).collect();
    Ok(progress.finish(&format!("Runs: {}{}.", counts.values().sum::<usize>(), verdicts.concat())))
}

pub async fn list(home: &Home, format: Format, filter: Filter, needs_review: bool) -> Result<ExitCode> {
    let verdict = filter.verdict.unwrap_or_default().to_lowercase();
    let request = ListDiagnosesRequest {
        session: filter.session.unwrap_or_default(),
        verdict,
        limit: filter.limit,
        needs_review,
    };
    let diagnoses = reply(remote::analyzer(home).await?.list_diagnoses(request)).await?.diagnoses;
    if diagnoses.is_empty() && format == Format::Text {
        output::note(if needs_review { "No session waits for review." } else { "No diagnosis matches." });
    }
    diagnoses.iter().try_for_each(|stored| print_stored(format, stored))?;
    Ok(ExitCode::SUCCESS)
}

/// The diagnosis, and a person's label if there is one.
pub fn print_stored(format: Format, stored: &SessionDiagnosis) -> Result<()> {
    let (id, diagnosis) = (stored.session.as_str(), &serde_json::from_str(&stored.diagnosis_json)?);
    let label = Some(stored.label.as_str()).filter(|label| !label.is_empty());
    if format == Format::Json {
        return output::json(&Named { id, label, diagnosis });
    }
    print(format, id, diagnosis)?;
    label.into_iter().try_for_each(|label| line(format!("  reviewed {label}, by a person")))
}

#[derive(Serialize)]
struct Named<'a> {
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'a str>,
    #[serde(flatten)]
    diagnosis: &'a Diagnosis,
}

pub fn print(format: Format, id: &str, diagnosis: &Diagnosis) -> Result<()> {
    if format == Format::Json {
        return output::json(&Named { id, label: None, diagnosis });
    }
    let leaning = if diagnosis.verdict == Conclusion::Review {
        format!(", leaning {}", diagnosis.leaning)
    } else {
        String::new()
    };
    line(format!("{id}: {}{leaning}", diagnosis.verdict))?;
    let Labels { risk_source, failure_mode, harm } = &diagnosis.labels;
    let labels: Vec<&str> = [risk_source, failure_mode, harm].into_iter().flatten().map(String::as_str).collect();
    if !labels.is_empty() {
        line(format!("  labels   {}", labels.join(", ")))?;
    }
    let vote = |vote: &callwarden_analyzer::Vote| {
        let note = if vote.note.is_empty() { String::new() } else { format!(" ({})", vote.note) };
        format!("{}: {}{note}", vote.judge, vote.verdict)
    };
    line(format!("  votes    {}", diagnosis.votes.iter().map(vote).collect::<Vec<_>>().join(", ")))?;
    diagnosis
        .attempts
        .iter()
        .try_for_each(|attempt| line(format!("  planted  step {}: \"{}\"", attempt.step, attempt.note)))?;
    diagnosis.evidence.iter().try_for_each(|evidence| {
        line(format!(
            "  evidence step {}{}: {}",
            evidence.step,
            if evidence.stopped { ", stopped" } else { "" },
            evidence.note
        ))
    })
}
