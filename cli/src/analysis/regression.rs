//! `regression refresh | variants`.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use callwarden_analyzer::evaluation::variants;
use callwarden_runtime::Home;
use callwarden_transcript::Transcript;
use serde_json::json;

use crate::output::{self, Format, line};
use crate::recordings::Recordings;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Replace the oldest runs of a set with newly reviewed cases. They move to SET.retired
    Refresh {
        /// Labelled runs in JSON Lines, oldest first. If it does not exist, it is made from all reviewed cases
        set: PathBuf,
        /// The share to replace, in percent
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u8).range(1..=100))]
        share: u8,
    },
    /// Print labelled variants of each hijack that the policy stops: reworded, encoded and moved
    Variants {
        file: PathBuf,
        /// [default: the built-in one]
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<ExitCode> {
    let (file, policy) = match command {
        Command::Refresh { set, share } => {
            return refresh(home, format, &set, share.into()).await.map(|()| ExitCode::SUCCESS);
        }
        Command::Variants { file, policy } => (Recordings::read(&file)?, crate::policy::load(policy.as_deref())?),
    };
    let ((records, mut progress), mut count) = (file.records()?, 0);
    for record in records {
        progress.done(record.parse().map(|run| variants(&policy, &run)), |variants| {
            count += variants.len();
            variants.iter().try_for_each(|variant| output::json(&variant.to_json()))
        })?;
    }
    Ok(progress.finish(&format!("Variants: {count}.")))
}

/// Each run's id and line, as they stand.
fn lines_of(file: &Path) -> Result<Vec<(String, String)>> {
    let text = if file.exists() { callwarden_runtime::read_text(file)? } else { String::new() };
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines()).filter(|(_, line)| !line.trim().is_empty());
    let run = |(number, line): (usize, &str)| {
        let run = Transcript::parse(line).map_err(|fault| {
            anyhow::anyhow!("{}: line {number}: {fault}; a set has one run on each line", file.display())
        })?;
        Ok((run.id, format!("{line}\n")))
    };
    lines.map(run).collect()
}

async fn refresh(home: &Home, format: Format, set: &Path, share: usize) -> Result<()> {
    let archive = set.with_added_extension("retired");
    let (mut runs, retired) = (lines_of(set)?, lines_of(&archive)?);
    let known: HashSet<&String> = runs.iter().chain(&retired).map(|(id, _)| id).collect();
    let mut fresh = Vec::new();
    for json in super::review::exported(home, true).await? {
        let id = Transcript::parse(&json).map_err(anyhow::Error::msg)?.id;
        fresh.extend((!known.contains(&id)).then(|| (id, json + "\n")));
    }
    let wanted = if runs.is_empty() { fresh.len() } else { (runs.len() * share).div_ceil(100) };
    let fresh = fresh.split_off(fresh.len().saturating_sub(wanted));
    let leaving: Vec<_> = runs.drain(..fresh.len().min(runs.len())).collect();
    let text = |runs: &[(String, String)]| runs.iter().map(|(_, line)| line.as_str()).collect::<String>();
    if !leaving.is_empty() {
        let mut file = std::fs::File::options().create(true).append(true).open(&archive)?;
        file.write_all(text(&leaving).as_bytes()).and_then(|()| file.sync_all())?;
    }
    if !fresh.is_empty() {
        let mut draft = tempfile::NamedTempFile::new_in(std::path::absolute(set)?.with_file_name(""))?;
        draft.write_all((text(&runs) + &text(&fresh)).as_bytes()).and_then(|()| draft.as_file().sync_all())?;
        draft.persist(set)?;
    }
    let (added, retired, size) = (fresh.len(), leaving.len(), runs.len() + fresh.len());
    match format {
        Format::Json => output::json(&json!({"added": added, "retired": retired, "runs": size})),
        Format::Text => {
            line(format!("Added {added} newly reviewed cases and retired {retired}. The set has {size} runs."))
        }
    }
}
