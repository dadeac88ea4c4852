//! The `callwarden` command.

#[cfg(feature = "analyzer")]
mod analysis;
mod approvals;
mod arguments;
mod audit;
mod background;
mod fleet;
mod hosts;
mod mcp;
mod output;
mod policy;
mod recordings;
mod remote;
mod replay;
mod rollout;
mod serve;
mod status;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use callwarden_runtime::{Home, telemetry};
use tokio::runtime::Builder;

use crate::arguments::{Arguments, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments = Arguments::read();
    // Adapters only pass messages on, where more threads cost start-up time and wake-ups.
    let is_adapter = matches!(arguments.command, Command::Hosts(_) | Command::Mcp(_));
    let mut runtime = if is_adapter { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = runtime.enable_all().build().map_err(Into::into);
    runtime.and_then(|runtime| runtime.block_on(run(arguments))).unwrap_or_else(|error| {
        // The reader of our output has left, as `head` does.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            let _ = writeln!(io::stderr(), "error: {}", output::printable(&format!("{error:#}")));
        }
        ExitCode::FAILURE
    })
}

async fn run(Arguments { home, format, command }: Arguments) -> Result<ExitCode> {
    telemetry::start_logging("info");
    let home = &Home::new(home)?;
    match command {
        #[cfg(feature = "analyzer")]
        Command::Up { demo, guard } => serve::both(home, guard, demo).await,
        Command::Guard(flags) => serve::guard(home, flags).await,
        #[cfg(feature = "analyzer")]
        Command::Analyzer => serve::analyzer(home).await,
        Command::Stop => background::stop(home),
        Command::Hosts(command) => hosts::run(home, format, command).await,
        Command::Mcp(flags) => mcp::run(home, flags).await,
        Command::Status => status::run(home, format).await,
        Command::Health => status::health(home).await,
        Command::Fleet(command) => fleet::run(home, format, command).await,
        Command::Replay(replay) => replay::run(home, format, replay).await,
        #[cfg(feature = "analyzer")]
        Command::Analysis(command) => analysis::run(home, format, command).await,
        Command::Proposals(command) => rollout::proposals(home, format, command).await,
        Command::Policy(command) => policy::run(home, format, command).await,
        Command::Approvals(command) => approvals::run(home, format, command).await,
        Command::Log(filter) => audit::log(home, format, filter).await,
        Command::Explain { id } => audit::explain(home, format, id).await,
    }
}
