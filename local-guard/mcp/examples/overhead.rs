//! The time that the proxy adds to a call, in guard round trips.
//!
//! Usage: `cargo run --release --package callwarden-mcp --example overhead -- target/release/callwarden`
//!
//! The three ways take turns, so that noise falls on all alike: straight to a stdio server, through the proxy, and
//! the same call and result straight to the guard.

use std::io::{BufRead, BufReader, Write, stdin, stdout};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use callwarden_client::{Call, Client, Options, Outcome, ToolResult};
use serde_json::{Value as Json, json};

/// The records in a result, and the calls to time.
const SIZES: [(usize, usize); 3] = [(1, 3000), (100, 300), (5000, 30)];

fn output(records: usize) -> Json {
    let record = |n| json!({"id": n, "title": format!("Note {n}"), "body": "The workshop is on Thursday, in room 4."});
    json!({"notes": (0..records).map(record).collect::<Vec<_>>()})
}

/// Answers every line with structured output, repeated as text.
fn serve(records: usize) -> Result<()> {
    let output = output(records);
    let result = json!({"content": [{"type": "text", "text": format!("{output:#}")}], "structuredContent": output});
    let response = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "result": result}));
    Ok(stdin().lines().try_for_each(|line| line.and_then(|_| stdout().write_all(response.as_bytes())))?)
}

struct Server(Child, BufReader<ChildStdout>);

impl Server {
    fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::with_capacity(1 << 16, child.stdout.take().context("no output")?);
        Ok(Self(child, output))
    }

    fn time(&mut self, request: &str) -> Result<Duration> {
        let (mut response, started) = (String::new(), Instant::now());
        self.0.stdin.as_mut().context("no input")?.write_all(request.as_bytes())?;
        self.1.read_line(&mut response)?;
        let taken = started.elapsed();
        ensure!(response.contains("structuredContent"), "the call failed: {response}");
        Ok(taken)
    }
}

async fn measure(binary: &str, home: &Path, records: usize, calls: usize) -> Result<()> {
    let (own, size) = (std::env::current_exe()?, records.to_string());
    let mut direct = Server::start(Command::new(&own).args(["--serve", &size]))?;
    let mut proxy = Command::new(binary);
    proxy.args(["mcp", "--name", "notes", "--session", &format!("proxied-{size}"), "--home"]).arg(home);
    let mut proxied = Server::start(proxy.current_dir("/").arg("--").arg(&own).args(["--serve", &size]))?;
    let session = Client::new(&home.join("guard.sock"), None)?.session(format!("direct-{size}"));
    let (text, mut times) = (output(records).to_string(), [const { Vec::new() }; 4]);
    for n in 0..calls {
        let arguments = json!({"page": n});
        let params = json!({"name": "get_notes", "arguments": arguments});
        let request = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
        let call =
            Call { id: n.to_string(), tool: "mcp__notes__get_notes".into(), arguments_json: arguments.to_string() };
        let result = ToolResult { call_id: n.to_string(), text: text.clone(), is_error: false };
        let started = Instant::now();
        ensure!(session.check(call, &Options::default()).await == Outcome::Run { reduced: None }, "the call was held");
        let checked = started.elapsed();
        session.screening(result).await?;
        let taken = [checked, started.elapsed() - checked, direct.time(&request)?, proxied.time(&request)?];
        times.iter_mut().zip(taken).for_each(|(times, taken)| times.push(taken));
    }
    let [check, screen, alone, through] =
        times.map(|mut times| times.select_nth_unstable(calls / 2).1.as_secs_f64() * 1e6);
    let (bytes, added) = (text.len(), through - alone);
    let trips = added / f64::midpoint(check, screen);
    println!("{bytes:>8} {alone:>8.0} {through:>8.0} {added:>8.0} {check:>11.0} {screen:>12.0} {trips:>12.2}");
    direct.0.wait().and(proxied.0.wait())?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let binary = match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [flag, records] if flag == "--serve" => return serve(records.parse()?),
        [binary] => Path::new(binary).canonicalize()?.display().to_string(),
        _ => anyhow::bail!("give the path of a release build of callwarden"),
    };
    let home = tempfile::tempdir()?;
    std::fs::write(home.path().join("policy.yaml"), "safety_policy: {max_tool_chains: 100000}")?;
    let run = |command: &[&str]| Command::new(&binary).args(command).arg("--home").arg(home.path()).output();
    ensure!(run(&["guard", "--detach"])?.status.success(), "the guard did not start");
    println!("Medians, in microseconds. A round trip is the mean of the guard's two, for the same call and result.");
    println!("   bytes   direct  proxied    added  guard call guard result  round trips");
    let mut outcome = Ok(());
    for (records, calls) in SIZES {
        outcome = outcome.and(measure(&binary, home.path(), records, calls).await);
    }
    run(&["stop"])?;
    outcome
}
