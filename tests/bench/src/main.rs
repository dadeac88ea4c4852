//! Benchmarks. `tests/bench/run` builds what they need, and `docs/performance.md` has their method and figures.

mod commands;
mod echo;
mod engine;
mod fleet;
mod grants;
mod load;
mod measure;
mod opa;
mod peers;
mod server;
mod soak;
mod tail;
mod texts;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// The guard beside OPA and a bare gRPC echo
    Peers(peers::Flags),
    /// The engine beside Cedar, and how it scales
    Engine,
    /// The slowest calls: at the size limits, beside huge results, and while the policy changes
    Tail { binary: PathBuf },
    /// Whole commands of the full build, on a usual input and on ten times that
    Commands { binary: PathBuf },
    /// Memory and disk under a long load of ever new sessions
    Soak(soak::Flags),
    /// One analyzer with many simulated guards
    Fleet(fleet::Flags),
    #[command(hide = true)]
    Echo { socket: PathBuf },
}

fn main() -> Result<()> {
    let command = Command::parse();
    // Clients get one thread, which leaves the rest of the machine to the server.
    let mut runtime = match command {
        Command::Echo { .. } => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    runtime.enable_all().build()?.block_on(async {
        match command {
            Command::Peers(flags) => peers::run(flags).await,
            Command::Engine => engine::run(),
            Command::Tail { binary } => tail::run(&binary).await,
            Command::Commands { binary } => commands::run(&binary).await,
            Command::Soak(flags) => soak::run(flags).await,
            Command::Fleet(flags) => fleet::run(flags).await,
            Command::Echo { socket } => echo::serve(&socket).await,
        }
    })
}
