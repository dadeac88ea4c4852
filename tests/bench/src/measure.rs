//! Percentiles, and what a process has used.

use std::time::Duration;

use anyhow::{Context, Result};

#[derive(Default)]
pub struct Times(pub Vec<Duration>);

impl Times {
    /// In microseconds.
    pub fn at(&mut self, percent: f64) -> f64 {
        self.0.sort_unstable();
        let rank = (self.0.len() as f64 * percent / 100.0).ceil() as usize;
        self.0.get(rank.saturating_sub(1)).map_or(f64::NAN, |time| time.as_secs_f64() * 1e6)
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// User and system time, in seconds.
pub fn cpu(process: u32) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    // Linux reports hundredths of a second here, whatever its own tick.
    Ok(fields.map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

/// In MiB: `VmRSS` for now, or `VmHWM` for the peak.
pub fn memory(process: u32, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find(|line| line.starts_with(field)).context("the process has ended")?;
    Ok(line.split_whitespace().nth(1).unwrap_or_default().parse::<f64>()? / 1_024.0)
}
