//! The guard, OPA and an echo take turns under the same loads. Each figure is the median of the rounds.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;

use crate::grants::Grants;
use crate::load::{self, Peer};
use crate::measure::{cpu, median, memory};
use crate::opa;
use crate::server::{Server, Settings};

const CLIENTS: u64 = 32;
const STREAMS: u64 = 4;
const WARM_UP: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Flags {
    /// The slim build
    binary: PathBuf,
    #[arg(long, default_value = "opa")]
    opa: PathBuf,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// For each load, in each round
    #[arg(long, default_value_t = 2.0)]
    seconds: f64,
}

/// What one server did in one round.
#[derive(Clone, Copy)]
struct Round {
    p50: f64,
    p99: f64,
    unary: f64,
    cpu: f64,
    streams: f64,
}

async fn round(peer: Peer, server: &Server, grants: Grants, span: Duration) -> Result<Round> {
    let socket = &server.socket;
    let mut alone = load::unary(peer, socket, grants, 0, span).await?;
    let before = cpu(server.id())?;
    let clients = (0..CLIENTS).map(|role| {
        let socket = socket.clone();
        tokio::spawn(async move { load::unary(peer, &socket, grants, role, span).await })
    });
    let answers =
        try_join_all(clients).await?.into_iter().map(|times| Ok(times?.0.len() as f64)).sum::<Result<f64>>()?;
    let used = cpu(server.id())? - before;
    let streams = (0..STREAMS).filter(|_| peer != Peer::Opa).map(|role| load::stream(peer, socket, grants, role, span));
    let streamed: usize = try_join_all(streams).await?.into_iter().sum();
    let seconds = span.as_secs_f64();
    Ok(Round {
        p50: alone.at(50.0),
        p99: alone.at(99.0),
        unary: answers / seconds,
        cpu: used / answers * 1e6,
        streams: streamed as f64 / seconds,
    })
}

pub async fn run(Flags { binary, opa, rounds, seconds }: Flags) -> Result<()> {
    let (usual, many) = (Grants::of(1_000), Grants::of(10_000));
    let echo = Server::start(
        tempfile::tempdir()?,
        "echo.sock",
        Command::new(std::env::current_exe()?).args(["echo", "echo.sock"]),
    )?;
    let mut servers = [
        ("callwarden", Peer::Guard, usual, Server::guard(&binary, usual, Settings::new())?),
        ("OPA", Peer::Opa, usual, opa::start(&opa, usual)?),
        ("echo", Peer::Echo, usual, echo),
        ("callwarden, 10,000 grants", Peer::Guard, many, Server::guard(&binary, many, Settings::new())?),
    ]
    .map(|server| (server, Vec::new()));
    for ((_, peer, grants, server), _) in &servers {
        load::unary(*peer, &server.socket, *grants, 0, WARM_UP).await?;
    }
    let [resting, opa_resting, ..] = servers.each_ref().map(|((.., server), _)| memory(server.id(), "VmRSS"));
    let (resting, opa_resting) = (resting?, opa_resting?);
    for _ in 0..rounds {
        for ((_, peer, grants, server), all) in &mut servers {
            all.push(round(*peer, server, *grants, Duration::from_secs_f64(seconds)).await?);
        }
    }

    println!(
        "{:<26}{:>9}{:>9}{:>12}{:>11}{:>8}{:>10}",
        "", "p50 µs", "p99 µs", "32 clients", "streams", "CPU µs", "peak MiB"
    );
    let [guard, opa, echo, larger] = servers.map(|((name, _, _, server), all)| {
        let of = |figure: fn(&Round) -> f64| median(all.iter().map(figure).collect());
        let (p50, p99, unary, cpu, streams) =
            (of(|it| it.p50), of(|it| it.p99), of(|it| it.unary), of(|it| it.cpu), of(|it| it.streams));
        let peak = memory(server.id(), "VmHWM").unwrap_or(f64::NAN);
        println!("{name:<26}{p50:>9.0}{p99:>9.0}{unary:>10.0}/s{streams:>9.0}/s{cpu:>8.0}{peak:>10.0}");
        (Round { p50, p99, unary, cpu, streams }, peak)
    });
    println!("\nMemory before the loads, after {WARM_UP:?} of calls: {resting:.0} MiB, and OPA {opa_resting:.0} MiB\n");
    for (measure, ratio, target) in [
        ("32 unary clients, to OPA", guard.0.unary / opa.0.unary, "2.5 or more"),
        ("streams, to OPA's 32 clients", guard.0.streams / opa.0.unary, "8 or more"),
        ("p50, to the echo", guard.0.p50 / echo.0.p50, "2 or less"),
        ("p99, to OPA", guard.0.p99 / opa.0.p99, "0.5 or less"),
        ("CPU a decision, to OPA", guard.0.cpu / opa.0.cpu, "0.33 or less"),
        ("memory before the loads, to OPA", resting / opa_resting, "0.5 or less"),
        ("peak memory, to OPA", guard.1 / opa.1, "0.5 or less"),
        ("p50 with 10,000 grants, to 1,000", larger.0.p50 / guard.0.p50, "1.3 or less"),
    ] {
        println!("{measure:<36}{ratio:>6.2}   target: {target}");
    }
    Ok(())
}
