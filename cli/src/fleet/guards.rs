//! `fleet list | invite | label | revoke | rotate-key`.

use anyhow::Result;
use callwarden_proto::v1::{GuardRequest, LabelGuardRequest, ListGuardsRequest, Member, RotateKeyRequest, Token};
use callwarden_runtime::Home;
use callwarden_wire::wording::Labelled;
use serde_json::json;

use super::labels::{self, Label};
use crate::approvals::moment;
use crate::output::{self, Format, line, time};
use crate::remote::{self, reply};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the guards, with last contact, policy version, backlog and refusals
    List {
        /// Only those with these labels
        #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = labels::parse)]
        label: Vec<Label>,
    },
    /// Make a join token, and print the command to run on the new host
    Invite {
        /// The labels that its guards get
        #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = labels::parse)]
        label: Vec<Label>,
        /// How many guards may join with it
        #[arg(long, default_value_t = 1)]
        uses: u32,
        /// A span such as 8h, or a date or time in UTC
        #[arg(long, default_value = "1h", value_name = "WHEN", value_parser = moment)]
        expires: u64,
    },
    /// Set a guard's labels, and so its group. KEY= removes one
    Label {
        /// An id or a host name
        guard: String,
        #[arg(required = true, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = labels::parse_change)]
        labels: Vec<Label>,
    },
    /// Cut a guard off for good. It goes on deciding under its last policy
    Revoke {
        /// An id or a host name
        guard: String,
    },
    /// Sign with a new policy key from now on. Guards take it up by themselves
    RotateKey,
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<()> {
    let mut fleet = remote::fleet(home).await?;
    let guards = match command {
        Command::List { label } => {
            reply(fleet.list_guards(ListGuardsRequest { labels: labels::gather(label)? })).await?.guards
        }
        Command::Label { guard, labels } => {
            vec![reply(fleet.label_guard(LabelGuardRequest { guard, labels: labels::gather(labels)? })).await?]
        }
        Command::Revoke { guard } => vec![reply(fleet.revoke_guard(GuardRequest { guard })).await?],
        Command::RotateKey => {
            super::delivered(format, "The policy key is new.", reply(fleet.rotate_key(RotateKeyRequest {})).await?)?;
            output::note("Take a new backup: an older one does not have this key.");
            return Ok(());
        }
        Command::Invite { label, uses, expires } => {
            let (name, rights, labels) = ("invitation".to_owned(), "join".to_owned(), labels::gather(label)?);
            let made = reply(fleet.create_token(Token {
                name,
                rights,
                expires_ms: expires,
                uses,
                labels,
                ..Token::default()
            }))
            .await?;
            let address = Some(made.address).filter(|address| !address.is_empty()).or_else(remote::address);
            match &address {
                Some(_) => output::note(format!("Run this on the new host before {}. Uses: {uses}.", time(expires))),
                None => {
                    output::note("This analyzer has no `analyzer.listen` setting, so no other host can reach it yet.")
                }
            }
            let command = format!("callwarden join {} {}", address.as_deref().unwrap_or("HOST:PORT"), made.secret);
            let id = made.token.map(|token| token.id);
            return format
                .print(&json!({"id": id, "address": address, "token": made.secret, "expires_ms": expires}), command);
        }
    };
    if format == Format::Text && !guards.is_empty() {
        line(format!(
            "{:<24}  {:<20} {:<8} {:<20} {:>9} {:>8} {:>6}  labels",
            "guard", "host", "state", "last contact", "policy", "backlog", "shed"
        ))?;
    }
    output::list(format, &guards, "No guard matches. `callwarden fleet invite` adds one.", row)
}

fn row(guard: &Member) -> Result<()> {
    let Member { id, hostname, state, seen_ms, policy_version: held, wanted_version: wanted, spooled, shed, .. } =
        guard;
    let policy = if held == wanted { held.to_string() } else { format!("{held}, not {wanted}") };
    let (seen, labels) = (if *seen_ms == 0 { "never".to_owned() } else { time(*seen_ms) }, guard.labels.written());
    line(
        format!("{id:<24}  {hostname:<20} {state:<8} {seen:<20} {policy:>9} {spooled:>8} {shed:>6}  {labels}")
            .trim_end(),
    )?;
    if guard.refusal.is_empty() { Ok(()) } else { line(format!("    refuses: {}", guard.refusal)) }
}
