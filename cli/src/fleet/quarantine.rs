//! `quarantine session | agent | tool | list`.

use anyhow::Result;
use callwarden_proto::v1::{ListQuarantinesRequest, Quarantine};
use callwarden_runtime::Home;

use crate::output::{self, Format, line, time};
use crate::remote::{self, reply};

#[derive(clap::Subcommand)]
pub enum Command {
    /// A session and its sub-agents
    Session(Target),
    /// Every session of an agent
    Agent(Target),
    /// A tool. Its name may have wildcards, such as 'mcp__mail__*'
    Tool(Target),
    /// List those in force
    List,
}

#[derive(clap::Args)]
pub struct Target {
    name: String,
    /// Why, for other operators
    #[arg(long, conflicts_with = "lift")]
    reason: Option<String>,
    /// End the quarantine
    #[arg(long)]
    lift: bool,
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<()> {
    let mut fleet = remote::fleet(home).await?;
    let (kind, Target { name, reason, lift }) = match command {
        Command::Session(target) => ("session", target),
        Command::Agent(target) => ("agent", target),
        Command::Tool(target) => ("tool", target),
        Command::List => {
            let all = reply(fleet.list_quarantines(ListQuarantinesRequest {})).await?.quarantines;
            return output::list(
                format,
                &all,
                "Nothing is in quarantine.",
                |Quarantine { kind, name, reason, author, since_ms }| {
                    line(format!("{kind:<8} {name}  since {}, by {author}. {reason}", time(*since_ms)).trim_end())
                },
            );
        }
    };
    let what = format!("The {kind} {name} is {} quarantine.", if lift { "out of" } else { "in" });
    let request =
        Quarantine { kind: kind.to_owned(), name, reason: reason.unwrap_or_default(), ..Quarantine::default() };
    let delivery =
        if lift { reply(fleet.lift_quarantine(request)).await } else { reply(fleet.start_quarantine(request)).await };
    super::delivered(format, &what, delivery?)
}
