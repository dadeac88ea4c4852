//! `hook`.

use std::io;
use std::process::ExitCode;

use callwarden_hooks::Host;
use callwarden_hooks::hook::{Reply, respond};
use callwarden_runtime::Home;

use crate::background::Connection;
use crate::output;

/// Hosts go on after any other code.
const BLOCK: u8 = 2;

#[derive(clap::Args)]
pub struct Flags {
    /// The agent that sends the event
    #[arg(value_parser = super::host(), ignore_case = true)]
    host: Host,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(home: &Home, Flags { host, connection }: Flags) -> ExitCode {
    let (notes, home) = (home.path().join("hooks"), home.clone());
    let Reply { output, refusal } = respond(host, io::stdin(), notes, move || connection.client(&home));
    let unsent = output.and_then(|output| output::json(&output).err());
    let Some(refusal) = refusal.or(unsent.map(|error| format!("callwarden cannot answer: {error}."))) else {
        return ExitCode::SUCCESS;
    };
    output::note(refusal);
    BLOCK.into()
}
