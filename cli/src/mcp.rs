//! `mcp`.

use std::process::ExitCode;

use anyhow::Result;
use callwarden_runtime::Home;

use crate::background::Connection;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(home: &Home, flags: Flags) -> Result<ExitCode> {
    flags.connection.client(home)?;
    anyhow::bail!("the MCP proxy is not part of this build")
}
