//! `policy check | test | default`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use callwarden_engine::cases::Suite;
use callwarden_engine::yaml::YamlError;
use callwarden_engine::{DEFAULT_POLICY, Policy};
use callwarden_runtime::{Home, read_text};
use serde_json::json;

use crate::output::{self, Format, line};
use crate::rollout;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Validate a policy file
    Check { file: PathBuf },
    /// Run test cases, written in YAML, against a policy
    Test {
        /// Files of cases. docs/policy.md describes them
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// The policy to test [default: the one that each file names, else the built-in one]
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
    #[command(flatten)]
    Fleet(rollout::Command),
    /// Print the built-in policy, over which every policy file is laid
    Default,
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<ExitCode> {
    match command {
        Command::Check { file } => check(format, &file),
        Command::Test { files, policy } => test(format, &files, policy.as_deref()),
        Command::Fleet(command) => rollout::run(home, format, command).await,
        Command::Default => Ok(std::io::stdout().write_all(DEFAULT_POLICY.as_bytes()).map(|()| ExitCode::SUCCESS)?),
    }
}

/// Shows the line, with a mark under the fault.
fn located(file: &Path, text: &str, error: &YamlError) -> anyhow::Error {
    let snippet = error.position.and_then(|(number, column)| {
        let source =
            text.trim_start_matches('\u{feff}').lines().nth(number as usize - 1).filter(|source| source.len() < 300)?;
        Some(format!("\n\n{number:>5} | {source}\n      | {:>1$}", "^", column as usize))
    });
    anyhow!("{}: {error}{}", file.display(), snippet.unwrap_or_default())
}

/// `None` gives the built-in policy.
pub fn load(file: Option<&Path>) -> Result<Policy> {
    let Some(file) = file else { return Ok(Policy::load("")?) };
    let text = read_text(file)?;
    Policy::load(&text).map_err(|error| located(file, &text, &error))
}

fn check(format: Format, file: &Path) -> Result<ExitCode> {
    let text = read_text(file)?;
    match (Policy::load(&text), format) {
        (Ok(policy), Format::Json) => {
            let counts: serde_json::Map<_, _> =
                policy.counts().into_iter().map(|(name, count)| (name.to_owned(), count.into())).collect();
            output::json(&json!({"valid": true, "observe_only": policy.observe_only(), "counts": counts}))?;
        }
        (Ok(policy), Format::Text) => {
            let counts = policy.counts().map(|(name, count)| format!("{name}: {count}")).join(", ");
            let mode = if policy.observe_only() { " It only observes." } else { "" };
            line(format!("{} is valid. With the built-in ones, {counts}.{mode}", file.display()))?;
        }
        (Err(error), _) => {
            if format == Format::Json {
                let (line, column) = error.position.unzip();
                output::json(&json!({"valid": false, "error": error.message, "line": line, "column": column}))?;
            }
            return Err(located(file, &text, &error));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn test(format: Format, files: &[PathBuf], policy: Option<&Path>) -> Result<ExitCode> {
    let (mut passed, mut failed) = (0, 0);
    for file in files {
        let text = read_text(file)?;
        let suite = Suite::parse(&text).map_err(|error| located(file, &text, &error))?;
        let named = suite.policy.as_ref().map(|name| file.with_file_name("").join(name));
        for outcome in suite.run(&load(policy.or(named.as_deref()))?, callwarden_runtime::now()) {
            let failures: Vec<String> = outcome.failures.iter().map(ToString::to_string).collect();
            *if failures.is_empty() { &mut passed } else { &mut failed } += 1;
            if format == Format::Json {
                output::json(
                    &json!({"file": file, "name": outcome.name, "passed": failures.is_empty(), "failures": failures}),
                )?;
                continue;
            }
            line(format!("{}  {}", if failures.is_empty() { "ok  " } else { "FAIL" }, outcome.name))?;
            failures.iter().try_for_each(|failure| line(format!("      {}: {failure}", file.display())))?;
        }
    }
    if format == Format::Text {
        line(format!("{passed} passed, {failed} failed"))?;
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The file's text, if it is a policy that loads.
pub fn valid_text(file: &Path) -> Result<String> {
    let text = read_text(file)?;
    Policy::load(&text).map_err(|error| located(file, &text, &error))?;
    Ok(text)
}
