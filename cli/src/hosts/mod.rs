//! `hook`, `init` and `doctor`.

use std::process::ExitCode;

use anyhow::Result;
use callwarden_runtime::Home;

use crate::output::Format;

#[derive(clap::Subcommand)]
pub enum Command {}

pub async fn run(_: &Home, _: Format, command: Command) -> Result<ExitCode> {
    match command {}
}
