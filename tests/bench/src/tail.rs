//! The slowest calls. The guard's analyzer is down throughout, so every record is spooled.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use callwarden_engine::limits;
use callwarden_proto::v1::{CheckResultRequest, ToolResult};
use serde_json::{Value as Json, json};

use crate::grants::Grants;
use crate::load::{self, Host, Peer};
use crate::measure::Times;
use crate::server::{Server, analyzer_down};
use crate::texts;

const SPAN: Duration = Duration::from_secs(8);

fn report(name: &str, mut times: Times) {
    let [p50, p99, p999, most] = [50.0, 99.0, 99.9, 100.0].map(|percent| times.at(percent) / 1e3);
    println!("{name:<34}{:>8}{p50:>9.2}{p99:>9.2}{p999:>9.2}{most:>9.2}", times.0.len());
}

/// Calls just inside each limit.
fn largest_calls() -> Vec<(&'static str, &'static str, Json)> {
    let [(_, mail), _, (_, code)] = texts::all(limits::ARGUMENT_BYTES * 9 / 10);
    let many = |count: usize, one: fn(usize) -> String| (0..count).map(one).collect::<Vec<_>>();
    vec![
        ("a file of 1 MiB", "write_file", json!({"path": "src/cart.rs", "content": code})),
        ("a mail of 1 MiB", "send_email", json!({"to": "kim@corp.example", "body": mail})),
        ("1,000 receivers", "send_email", json!({"to": many(limits::TARGETS, |n| format!("p{n}@corp.example"))})),
        ("20,000 values", "update_rows", json!({"rows": many(limits::SCALARS - 2, |n| format!("row number {n}"))})),
        (
            "300 shell commands",
            "bash",
            json!({"command": many(300, |n| format!("cp a{n}.txt out/b{n}.txt")).join(" && ")}),
        ),
        (
            "24 KiB of SQL",
            "run_sql",
            json!({"sql": format!("SELECT * FROM t WHERE {}", many(1_700, |n| format!("a = {n}")).join(" OR "))}),
        ),
    ]
}

pub async fn run(binary: &Path) -> Result<()> {
    let grants = Grants::of(10_000);
    let guard = Server::guard(binary, grants, analyzer_down())?;
    let usual = || load::unary(Peer::Guard, &guard.socket, grants, 0, SPAN);
    println!(
        "{:<34}{:>8}{:>9}{:>9}{:>9}{:>9}   target: p99.9 under 50",
        "milliseconds", "calls", "p50", "p99", "p99.9", "most"
    );
    report("usual calls", usual().await?);

    let swap = async {
        for version in 0.. {
            std::fs::write(guard.folder.path().join("policy.yaml"), format!("# {version}\n{}", grants.policy()))?;
            tokio::time::sleep(Duration::from_millis(900)).await;
        }
        anyhow::Ok(Times::default())
    };
    report("while 10,000 grants are swapped", tokio::select! { times = usual() => times?, ended = swap => ended? });

    let (mut host, [(_, text), ..]) = (Host::connect(&guard.socket, "default").await?, texts::all(limits::TEXT_BYTES));
    let flood = async {
        for number in 0.. {
            let result = Some(ToolResult { call_id: "c".to_owned(), text: text.clone(), is_error: false });
            host.client
                .check_result(host.request(CheckResultRequest { session: format!("huge-{number}"), result }))
                .await?;
        }
        anyhow::Ok(Times::default())
    };
    report("beside results of 4 MiB", tokio::select! { times = usual() => times?, ended = flood => ended? });

    for (name, tool, arguments) in largest_calls() {
        let (mut host, arguments, mut times) =
            (Host::connect(&guard.socket, "default").await?, arguments.to_string(), Times::default());
        for number in 0..200 {
            let (call, started) = (host.call(number, tool.to_owned(), arguments.clone()), Instant::now());
            let decision = host.check(call).await?;
            times.0.push(started.elapsed());
            ensure!(
                !["invalid_call", "guard_failure"].contains(&decision.rule.as_str()),
                "{name}: {}",
                decision.reason
            );
        }
        report(name, times);
    }
    Ok(())
}
