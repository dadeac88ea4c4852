//! Going through a file of recorded runs: progress, bad records, and the exit status.

use std::io::{IsTerminal, Read};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use callwarden_transcript::{BadRecord, Record};
use indicatif::{ProgressBar, ProgressStyle};

use crate::output;

/// With no terminal to draw on, progress is a line this often.
const REPORT_EVERY: Duration = Duration::from_secs(2);

pub struct Recordings {
    name: String,
    bytes: Vec<u8>,
}

impl Recordings {
    /// `-` is standard input.
    pub fn read(file: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = if file == "-" {
            std::io::stdin().read_to_end(&mut bytes).map(drop)
        } else {
            std::fs::read(file).map(|all| bytes = all)
        };
        read.with_context(|| format!("cannot read {}", file.display()))?;
        Ok(Self { name: file.display().to_string(), bytes })
    }

    pub fn records(&self) -> Result<(Vec<Record<'_>>, Progress<'_>)> {
        let records = callwarden_transcript::records(&self.bytes).with_context(|| self.name.clone())?;
        let bar = ProgressBar::new(records.len() as u64)
            .with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} runs, {eta} left")?);
        Ok((records, Progress { name: &self.name, bar, reported: Instant::now(), bad: 0 }))
    }
}

pub struct Progress<'a> {
    name: &'a str,
    bar: ProgressBar,
    reported: Instant,
    bad: usize,
}

impl Progress<'_> {
    /// Prints one run's outcome with `print`, or says why its record is bad.
    pub fn done<T>(&mut self, outcome: Result<T, BadRecord>, print: impl FnOnce(T) -> Result<()>) -> Result<()> {
        self.bar.inc(1);
        if self.bar.is_hidden() && self.reported.elapsed() > REPORT_EVERY {
            self.reported = Instant::now();
            output::note(format!("{}/{} runs", self.bar.position(), self.bar.length().unwrap_or(0)));
        }
        match outcome {
            Ok(outcome) if std::io::stdout().is_terminal() => self.bar.suspend(|| print(outcome)),
            Ok(outcome) => print(outcome),
            Err(bad) => {
                self.bad += 1;
                self.bar.suspend(|| output::note(format!("error: {}: {bad}", self.name)));
                Ok(())
            }
        }
    }

    pub fn finish(self, summary: &str) -> ExitCode {
        self.bar.finish_and_clear();
        output::note(summary);
        if self.bad == 0 {
            return ExitCode::SUCCESS;
        }
        output::note(format!("error: {} of {} records could not be read", self.bad, self.bar.position()));
        ExitCode::FAILURE
    }
}
