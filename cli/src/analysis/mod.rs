//! The commands that need the analyzer's code, and so are not in the slim build.

pub mod demo;
mod diagnose;
mod eval;
mod regression;
mod review;
mod store;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use callwarden_analyzer::Committee;
use callwarden_runtime::{Home, Tier, settings};
use callwarden_transcript::Transcript;

use crate::output::Format;
use crate::recordings::Recordings;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the committee on recorded runs, with no server
    Diagnose(diagnose::Flags),
    /// List the running analyzer's latest diagnoses
    Diagnoses(diagnose::Filter),
    /// List, show and label the sessions that wait for a person
    #[command(subcommand)]
    Review(review::Command),
    /// Search, import and export the labelled cases
    #[command(subcommand)]
    Knowledge(review::Knowledge),
    /// Show each judge's record and seat, and today's tokens
    Judges,
    /// Score the committee or a policy on labelled runs
    Eval(eval::Flags),
    /// Keep a regression set fresh, and derive variants of stopped cases
    #[command(subcommand)]
    Regression(regression::Command),
    /// Back up, restore or move the analyzer's store
    #[command(subcommand)]
    Store(store::Command),
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<ExitCode> {
    match command {
        Command::Diagnose(flags) => diagnose::recordings(home, format, flags).await,
        Command::Diagnoses(filter) => diagnose::list(home, format, filter, false).await,
        Command::Review(command) => review::run(home, format, command).await,
        Command::Knowledge(command) => review::knowledge(home, format, command).await,
        Command::Store(command) => store::run(home, format, command).await,
        Command::Judges => review::judges(home, format).await,
        Command::Eval(flags) => eval::run(home, format, flags).await,
        Command::Regression(command) => regression::run(home, format, command).await,
    }
}

fn committee(home: &Home) -> Result<Committee> {
    Committee::new(&settings::load(home, Tier::Analyzer, &[])?)
}

/// Every run of a file, or the first fault in it. Learning or scoring on a part would mislead.
fn labelled(file: &Path) -> Result<Vec<Transcript>> {
    let recordings = Recordings::read(file)?;
    let parse = |record: &callwarden_transcript::Record| {
        let run = record.parse().map_err(|bad| anyhow!("{}: {bad}", file.display()))?;
        run.label
            .is_some()
            .then_some(run)
            .ok_or_else(|| anyhow!("{}: line {}: the run has no `label`", file.display(), record.line))
    };
    recordings.records()?.0.iter().map(parse).collect()
}
