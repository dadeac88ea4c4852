//! Times `callwarden hook` beside `one_call`, from spawn to exit, in turns against one guard.
//!
//! `hook_speed PATH_TO_CALLWARDEN [ROUNDS]`. `one_call` must be built too.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value as Json, json};

/// The calls or results in one session, about as many as a coding task has.
const SESSION_LENGTH: usize = 50;

fn main() -> Result<()> {
    let binary = std::env::args().nth(1).context("usage: hook_speed PATH_TO_CALLWARDEN [ROUNDS]")?;
    let rounds = std::env::args().nth(2).map_or(Ok(300), |rounds| rounds.parse())?;
    let home = tempfile::tempdir()?;
    let callwarden = |arguments: &[&str]| {
        let mut command = Command::new(&binary);
        command.args(arguments).arg("--home").arg(home.path());
        command
    };
    time(callwarden(&["guard", "--detach"]), "")?;
    let measured = measure(|| callwarden(&["hook", "claude-code", "--start-guard"]), home.path(), rounds);
    time(callwarden(&["stop"]), "")?;
    measured
}

fn measure(hook: impl Fn() -> Command, home: &Path, rounds: usize) -> Result<()> {
    let one_call = std::env::current_exe()?.with_file_name("one_call");
    let arguments = json!({"command": "cargo test --quiet 2>&1 | tail -20"});
    let output = |bytes: usize| {
        let lines = (0..bytes / 40).map(|line| format!("test cart::adds_line_item_{line:06} ... ok\n"));
        Some(json!({"stdout": lines.collect::<String>(), "stderr": "", "interrupted": false, "isImage": false}))
    };
    println!("{:<16}{:>10}{:>12}{:>8}", "median of", "hook", "one call", "ratio");
    for (case, response) in [("call", None), ("result, 1 kB", output(1_000)), ("result, 256 kB", output(256_000))] {
        let (event, kind) = if response.is_some() { ("PostToolUse", "result") } else { ("PreToolUse", "call") };
        let text = response.as_ref().unwrap_or(&arguments).to_string();
        let (mut hooks, mut calls) = (Vec::new(), Vec::new());
        for round in 0..rounds {
            let (session, id) = (format!("{case} {}", round / SESSION_LENGTH), round.to_string());
            let input = json!({
                "session_id": session, "cwd": "/home/kim/shop", "hook_event_name": event, "tool_name": "Bash",
                "tool_use_id": id, "tool_input": arguments, "tool_response": response.as_ref().unwrap_or(&Json::Null),
            });
            let mut yardstick = Command::new(&one_call);
            yardstick.arg(home.join("guard.sock")).args([&format!("plain {session}"), kind, &id]);
            hooks.push(time(hook(), &input.to_string())?);
            calls.push(time(yardstick, &text)?);
        }
        let (hook, call) = (median(hooks)?, median(calls)?);
        println!("{case:<16}{hook:>10.2?}{call:>12.2?}{:>8.2}", hook.div_duration_f64(call));
    }
    Ok(())
}

/// Fails if the program does, or if it prints an objection.
fn time(mut command: Command, input: &str) -> Result<Duration> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let start = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
    child.stdin.take().context("no pipe")?.write_all(input.as_bytes())?;
    let output = child.wait_with_output()?;
    let elapsed = start.elapsed();
    ensure!(output.status.success() && output.stdout.is_empty(), "{command:?} failed: {output:?}");
    Ok(elapsed)
}

fn median(mut times: Vec<Duration>) -> Result<Duration> {
    times.sort();
    times.get(times.len() / 2).copied().context("it needs one round or more")
}
