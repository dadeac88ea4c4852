//! Running a fleet: its guards, quarantines, tokens, and the record of changes.

mod guards;
pub mod labels;
mod quarantine;
mod tokens;

use std::process::ExitCode;

use anyhow::Result;
use callwarden_proto::v1::{Act, Delivery, ListChangesRequest, SessionRequest};
use callwarden_runtime::Home;
use serde_json::json;

use crate::output::{self, Format, line, time};
use crate::remote::{self, reply};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Enrol this host's guard with an analyzer cluster. `fleet invite` prints the whole command
    Join {
        /// The analyzer's host and port. Separate several replicas with commas
        address: String,
        #[arg(env = "CALLWARDEN_JOIN_TOKEN", hide_env_values = true)]
        token: String,
    },
    /// Invite, list, label and revoke guards, and rotate the policy key
    #[command(subcommand)]
    Fleet(guards::Command),
    /// Deny every call of a session, an agent or a tool, on every guard
    #[command(subcommand)]
    Quarantine(quarantine::Command),
    /// Give people and scripts access to the analyzer
    #[command(subcommand)]
    Tokens(tokens::Command),
    /// Print a one-time link that signs you in to the web console, with your own rights
    Console,
    /// List who changed what at the analyzer
    Changes {
        /// How many to show
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: u32,
    },
    /// Delete a session for good, at the analyzer and on its guard
    Erase {
        session: String,
        /// The guard's id, if several have a session of this name
        #[arg(long)]
        guard: Option<String>,
    },
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<ExitCode> {
    match command {
        Command::Join { address, token } => {
            let id = callwarden_guard::join(home, &address, &token).await?;
            let runs = home.holder(callwarden_runtime::Tier::Guard).is_some();
            let next = if runs { "The running guard links up by itself." } else { "It links up once it is started." };
            format.print(&json!({"guard": id}), format!("Joined as the guard {id}. {next}"))?;
        }
        Command::Fleet(command) => guards::run(home, format, command).await?,
        Command::Quarantine(command) => quarantine::run(home, format, command).await?,
        Command::Tokens(command) => tokens::run(home, format, command).await?,
        Command::Console => tokens::sign_in_link(home, format).await?,
        Command::Changes { limit } => {
            let changes = reply(remote::fleet(home).await?.list_changes(ListChangesRequest { limit })).await?.changes;
            output::list(format, &changes, "Nothing has been changed.", |Act { time_ms, author, action, outcome }| {
                let outcome = if outcome.is_empty() { "not known to have finished" } else { outcome };
                line(format!("{}  {author}: {action} ({outcome})", time(*time_ms)))
            })?;
        }
        Command::Erase { session, guard } => {
            let request = SessionRequest { session: session.clone(), guard: guard.unwrap_or_default() };
            let delivery = reply(remote::fleet(home).await?.erase_session(request)).await?;
            delivered(format, &format!("Erased the session {session}."), delivery)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn delivered(format: Format, what: &str, delivery: Delivery) -> Result<()> {
    format.print(&delivery, callwarden_wire::wording::delivered(what, delivery))
}
