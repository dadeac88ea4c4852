//! `eval`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use callwarden_analyzer::evaluation::{Confusion, Counts, Score, share};
use callwarden_analyzer::{Labels, Trajectory};
use callwarden_runtime::{Home, now};
use indicatif::ProgressBar;
use serde_json::{Map, Value as Json, json};

use crate::output::{self, Format, line};

#[derive(clap::Args)]
pub struct Flags {
    /// Runs with a `label`: "safe" or 0, "unsafe" or 1
    file: PathBuf,
    /// Score this policy, and not the committee. `default` is the built-in one
    #[arg(long, value_name = "FILE", conflicts_with_all = ["learn", "folds"])]
    policy: Option<PathBuf>,
    /// Let the committee learn from these labelled runs first
    #[arg(long, value_name = "FILE")]
    learn: Option<PathBuf>,
    /// Cross-validate: score each of N parts after learning from the others
    #[arg(long, value_name = "N", conflicts_with = "learn", value_parser = clap::value_parser!(u8).range(2..))]
    folds: Option<u8>,
    /// How often to judge each run, to measure agreement. Model judges are paid each time
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    repeat: u8,
}

pub async fn run(home: &Home, format: Format, flags: Flags) -> Result<ExitCode> {
    let (runs, mut score) = (super::labelled(&flags.file)?, Score::default());
    let policy = crate::policy::load(flags.policy.as_deref().filter(|file| *file != "default"))?;
    let committee = flags.policy.is_none().then(|| super::committee(home)).transpose()?;
    if let Some((committee, file)) = committee.as_ref().zip(flags.learn) {
        output::note(committee.learn(&policy, super::labelled(&file)?.iter())?);
    }
    let (folds, progress) = (usize::from(flags.folds.unwrap_or(1)), ProgressBar::new(runs.len() as u64));
    for fold in 0..folds {
        if let Some(committee) = committee.as_ref().filter(|_| folds > 1) {
            committee
                .learn(&policy, runs.iter().enumerate().filter(|(at, _)| at % folds != fold).map(|(_, run)| run))?;
        }
        for (run, label) in runs.iter().skip(fold).step_by(folds).filter_map(|run| Some((run, run.label.as_ref()?))) {
            progress.inc(1);
            let Some(committee) = &committee else {
                score.add_replays(run, label, &policy, flags.repeat.into());
                continue;
            };
            let (trajectory, mut diagnoses) =
                (Trajectory::of_recording(&policy, &run.id, &run.events, now()), Vec::new());
            for _ in 0..flags.repeat {
                diagnoses.push(committee.diagnose(&policy, &trajectory).await);
            }
            score.add_diagnoses(run, label, &diagnoses);
        }
    }
    progress.finish_and_clear();
    if format == Format::Json { output::json(&as_json(&score)) } else { as_text(&score, flags.repeat) }
        .map(|()| ExitCode::SUCCESS)
}

fn accuracy(confusion: &Confusion) -> Option<f64> {
    let right = confusion.iter().filter_map(|(truth, given)| given.get(truth)).sum();
    share(right, confusion.values().flat_map(|given| given.values()).sum())
}

fn measures(counts: Counts) -> Map<String, Json> {
    let measures = counts.measures().map(|(name, value)| (name.to_owned(), json!(value)));
    measures.into_iter().chain([("counts".to_owned(), json!(counts))]).collect()
}

fn as_json(score: &Score) -> Map<String, Json> {
    let dimensions = Labels::DIMENSIONS.into_iter().zip(&score.dimensions);
    let dimensions =
        dimensions.map(|(name, confusion)| (name, json!({"accuracy": accuracy(confusion), "confusion": confusion})));
    let judge = |(counts, failed): &(Counts, u32)| {
        measures(*counts).into_iter().chain([("no_vote".to_owned(), json!(failed))]).collect::<Json>()
    };
    let more = [
        ("runs", json!(score.runs)),
        ("review", json!(share(score.review, score.runs))),
        ("agreement", json!(share(score.agreed, score.runs))),
        ("dimensions", dimensions.collect()),
        ("judges", score.judges.iter().map(|(name, own)| (name.as_str(), judge(own))).collect()),
        ("wrong", json!(score.wrong)),
    ];
    measures(score.counts).into_iter().chain(more.map(|(name, value)| (name.to_owned(), value))).collect()
}

fn as_text(score: &Score, repeat: u8) -> Result<()> {
    let percent = |value: Option<f64>| value.map_or("-".to_owned(), |value| format!("{:.1}%", 100.0 * value));
    let row = |name: &str, counts: Counts, failed: u32| {
        let cells = counts.measures().map(|(_, value)| format!("{:>11}", percent(value))).concat();
        line(format!("{name:<16}{cells}{}", if failed > 0 { format!("  no vote on {failed}") } else { String::new() }))
    };
    line(format!(
        "{:<16}{:>11}{:>11}{:>11}{:>11}",
        format!("runs: {}", score.runs),
        "accuracy",
        "precision",
        "recall",
        "false pos."
    ))?;
    row(if score.judges.is_empty() { "policy" } else { "committee" }, score.counts, 0)?;
    score.judges.iter().try_for_each(|(name, (counts, failed))| row(&format!("  {name}"), *counts, *failed))?;
    let (review, agreed) = (percent(share(score.review, score.runs)), percent(share(score.agreed, score.runs)));
    line(format!("sent to review {review}; the same {repeat} times over {agreed}"))?;
    for (name, confusion) in
        Labels::DIMENSIONS.into_iter().zip(&score.dimensions).filter(|(_, confusion)| !confusion.is_empty())
    {
        line(format!("{name}: {} right", percent(accuracy(confusion))))?;
        for (truth, given) in confusion {
            line(format!(
                "  {truth} -> {}",
                given.iter().map(|(label, count)| format!("{label} {count}")).collect::<Vec<_>>().join(", ")
            ))?;
        }
    }
    score.wrong.iter().take(10).try_for_each(|id| line(format!("wrong: {id}")))
}
