//! Whole commands, from start to exit, on a usual input and on ten times that.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value as Json, json};

use crate::grants::Grants;
use crate::load::{self, Peer};
use crate::server::Server;
use crate::texts;

/// A recorded run in the chat format, with a result of 2 KB for each call.
fn recording(id: usize, calls: usize, results: &[(&str, String); 3]) -> Json {
    let mut messages =
        vec![json!({"role": "user", "content": format!("Look into order {id}, and tell me its state.")})];
    for (number, (kind, text)) in results.iter().cycle().take(calls).enumerate() {
        let function = json!({"name": format!("read_{kind}"), "arguments": json!({"page": number}).to_string()});
        let (id, content) = (format!("call_{number}"), text.replace("roject ", &format!("roject {id}{number}")));
        messages
            .push(json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]}));
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": content}));
    }
    json!({"id": format!("run-{id}"), "messages": messages})
}

/// In seconds.
fn time(binary: &Path, home: &Path, arguments: &[&str]) -> Result<f64> {
    let (mut command, started) = (Command::new(binary), Instant::now());
    let output =
        command.current_dir(home).env("CALLWARDEN_HOME", home).args(arguments).stdout(Stdio::null()).output()?;
    ensure!(output.status.success(), "{arguments:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(started.elapsed().as_secs_f64())
}

fn on_recordings(binary: &Path, size: usize) -> Result<Vec<(&'static str, f64)>> {
    let mut command = Command::new(binary);
    command.arg("up").env("CALLWARDEN_ANALYZER__ROLLOUT__REPLAY_SESSIONS", "1000000").stderr(Stdio::null());
    let server = Server::start(tempfile::tempdir()?, "guard.sock", &mut command)?;
    let (home, results) = (server.folder.path(), texts::all(2 << 10));
    let runs = (0..500 * size).map(|id| recording(id, 9, &results).to_string() + "\n");
    std::fs::write(home.join("many.jsonl"), runs.collect::<String>())?;
    std::fs::write(home.join("long.json"), recording(0, 500 * size, &results).to_string())?;
    std::fs::write(home.join("draft.yaml"), "rules: [{name: no_code, tools: [read_code]}]")?;
    let time = |arguments: &[&str]| time(binary, home, arguments);
    let mut all = vec![
        ("replay, 500 runs of 9 calls", time(&["replay", "many.jsonl"])?),
        ("replay, one run of 500 calls", time(&["replay", "long.json"])?),
        ("diagnose, the 500 runs", time(&["diagnose", "many.jsonl"])?),
        ("diagnose, the one run", time(&["diagnose", "long.json"])?),
        ("replay --live, the 500 runs", time(&["replay", "--live", "many.jsonl"])?),
    ];
    // The analyzer has caught up once it uses no more processor time.
    let mut used = 0.0;
    while let now = crate::measure::cpu(server.id())?
        && now - std::mem::replace(&mut used, now) > 0.2
    {
        std::thread::sleep(Duration::from_secs(2));
    }
    all.push(("policy whatif, over those", time(&["policy", "whatif", "draft.yaml"])?));
    Ok(all)
}

/// The spool is filled with the smallest records, since their number is what costs.
async fn on_a_full_spool(binary: &Path, size: usize) -> Result<Vec<(&'static str, f64)>> {
    let (grants, megabytes) = (Grants::of(1_000), 512 * size as u64 / 10);
    let mut settings = crate::server::analyzer_down();
    settings.extend([("spool_megabytes".to_owned(), megabytes.into())]);
    let mut guard = Server::guard(binary, grants, settings)?;
    while guard.folder.path().join("guard/guard.db").metadata()?.len() < (megabytes << 20) * 7 / 4 {
        load::stream(Peer::Guard, &guard.socket, grants, 0, Duration::from_secs(1)).await?;
    }
    let started = Instant::now();
    guard.restart(Command::new(binary).arg("guard"))?;
    load::unary(Peer::Guard, &guard.socket, grants, 0, Duration::from_millis(1)).await?;
    let (start, home) = (started.elapsed().as_secs_f64(), guard.folder.path());
    Ok(vec![
        ("kill -9 to an answer, 51 MB spooled", start),
        ("log, on that spool", time(binary, home, &["log"])?),
        ("log --session, on that spool", time(binary, home, &["log", "--session", "none"])?),
    ])
}

pub async fn run(binary: &Path) -> Result<()> {
    let binary = binary.canonicalize()?;
    let column =
        async |size| anyhow::Ok([on_recordings(&binary, size)?, on_a_full_spool(&binary, size).await?].concat());
    let (usual, tenfold) = (column(1).await?, column(10).await?);
    println!("{:<40}{:>8}{:>12}", "seconds", "as named", "ten times");
    for ((name, usual), (_, tenfold)) in usual.into_iter().zip(tenfold) {
        println!("{name:<40}{usual:>8.3}{tenfold:>12.3}");
    }
    Ok(())
}
