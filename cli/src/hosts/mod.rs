//! `hook`, `init` and `doctor`.

mod doctor;
mod hook;
mod init;

use std::process::ExitCode;

use anyhow::Result;
use callwarden_hooks::Host;
use callwarden_runtime::Home;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::output::Format;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Install hooks for coding agents, or wrap the servers of an MCP configuration
    Init(init::Flags),
    /// Say what is and is not protected. Fails if it finds a problem
    Doctor(doctor::Flags),
    /// Answer one event of a coding agent, from standard input
    Hook(hook::Flags),
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<ExitCode> {
    match command {
        Command::Init(flags) => init::run(home, format, flags),
        Command::Doctor(flags) => doctor::run(home, format, flags).await,
        Command::Hook(flags) => Ok(hook::run(home, flags)),
    }
}

fn host() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::ALL.map(<&str>::from)).try_map(|name| name.parse::<Host>())
}
