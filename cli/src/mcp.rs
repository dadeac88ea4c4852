//! `mcp`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use callwarden_mcp::{Proxy, Server, Settings, Upstream, names};
use callwarden_runtime::Home;
use clap::builder::NonEmptyStringValueParser;

use crate::background::Connection;

#[derive(clap::Args)]
pub struct Flags {
    /// The server's name: the guard knows its tools as mcp__NAME__tool [default: from the command or URL]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// The guard's session [default: one for all proxies that the agent's process starts]
    #[arg(long, env = "CALLWARDEN_SESSION", value_name = "ID")]
    session: Option<String>,
    /// The folder that the server's relative paths start in [default: the current one, for a command]
    #[arg(long, value_name = "PATH")]
    workspace: Option<PathBuf>,
    /// Where the client cannot ask its user, wait this long for the approval queue
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    wait: Duration,
    /// A Streamable HTTP server, in place of a command
    #[arg(long, env = "CALLWARDEN_MCP_URL", hide_env_values = true, conflicts_with = "command")]
    url: Option<String>,
    /// A header for that server; may be repeated. The variable has one on each line
    #[arg(long, env = "CALLWARDEN_MCP_HEADERS", hide_env_values = true, value_delimiter = '\n')]
    #[arg(value_name = "NAME: VALUE", requires = "url", conflicts_with = "command")]
    header: Vec<String>,
    /// Serve that server at http://ADDRESS/mcp, in place of stdio; loopback only
    #[arg(long, value_name = "ADDRESS", requires = "url", conflicts_with = "command")]
    listen: Option<SocketAddr>,
    /// A stdio server's command
    #[arg(last = true, required_unless_present = "url")]
    command: Vec<OsString>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(home: &Home, flags: Flags) -> Result<ExitCode> {
    let Flags { name, session, workspace, wait, url, header, listen, command, connection } = flags;
    let upstream = url.map(|url| Upstream::new(&url, &header)).transpose()?;
    let name = name.as_deref().or(upstream.as_ref().map(Upstream::host));
    let name = name.map_or_else(|| names::of_command(&command), names::server);
    let session = match session.filter(|session| !session.is_empty()) {
        Some(session) => session,
        None if listen.is_some() => names::new_session()?,
        None => names::agent_session()?,
    };
    let workspace = match workspace {
        Some(path) => Some(path.canonicalize().context("cannot use --workspace")?.display().to_string()),
        None => names::workspace().filter(|_| upstream.is_none()),
    };
    let proxy = Proxy::new(connection.lasting_client(home)?.session(session), Settings { name, workspace, wait })?;
    let stop = crate::serve::stop_signal()?;
    match (upstream, listen) {
        (Some(upstream), Some(address)) => {
            callwarden_mcp::listen(proxy, upstream, address, stop).await.map(|()| ExitCode::SUCCESS)
        }
        (upstream, _) => {
            callwarden_mcp::serve(proxy, upstream.map_or(Server::Command(command), Server::Http), stop).await
        }
    }
}
