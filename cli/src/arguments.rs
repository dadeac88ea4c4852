//! The command line. Each command's own flags are beside its code.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::output::Format;
use crate::{approvals, audit, policy, replay, serve};

/// A runtime guard for AI agents.
///
/// A local guard decides every tool call. An analyzer diagnoses the sessions and pushes signed policy back.
/// To see both at work: callwarden up --demo
/// For an analyzer on another machine, set CALLWARDEN_ANALYZER and CALLWARDEN_ANALYZER_TOKEN.
#[derive(Parser)]
#[command(name = "callwarden", version, max_term_width = 110)]
pub struct Arguments<C: Subcommand = Command> {
    /// The folder with settings, state, keys and sockets [default: ~/.callwarden]
    #[arg(long, global = true, env = "CALLWARDEN_HOME", value_name = "FOLDER", help_heading = "Global options")]
    pub home: Option<PathBuf>,
    /// How to print results. Lists in JSON have one object on each line
    #[arg(long, global = true, default_value = "text", ignore_case = true, help_heading = "Global options")]
    pub format: Format,
    #[command(subcommand)]
    pub command: C,
}

impl Arguments {
    /// An agent waits for a hook at each call, and setting up all the other commands would be a tenth of its time.
    pub fn read() -> Self {
        if std::env::args_os().nth(1).is_none_or(|command| command != "hook") {
            return Self::parse();
        }
        let Arguments { home, format, command } = Arguments::<crate::hosts::Command>::parse();
        Self { home, format, command: Command::Hosts(command) }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the guard and the analyzer until stopped
    #[cfg(feature = "analyzer")]
    Up {
        /// Play a short scripted agent through both tiers first
        #[arg(long)]
        demo: bool,
        #[command(flatten)]
        guard: serve::GuardFlags,
    },
    /// Run the guard until stopped. It links to an analyzer in the same home, and also works with none
    Guard(serve::Alone),
    /// Run the analyzer until stopped
    #[cfg(feature = "analyzer")]
    Analyzer,
    /// Stop the guard and the analyzer that run in the home folder
    Stop,
    #[command(flatten)]
    Hosts(crate::hosts::Command),
    /// Guard an MCP server
    Mcp(crate::mcp::Flags),
    /// Show the state of both tiers. Fails until what is configured is ready
    Status,
    /// Succeed if the tiers that have run in the home folder answer, linked or not. For probes
    Health,
    /// Decide the tool calls in recorded runs
    Replay(replay::Flags),
    #[cfg(feature = "analyzer")]
    #[command(flatten)]
    Analysis(crate::analysis::Command),
    /// List and decide the rules and norms that the analyzer proposes
    #[command(subcommand)]
    Proposals(crate::rollout::Proposals),
    /// Check, test and publish policies
    #[command(subcommand)]
    Policy(policy::Command),
    #[command(flatten)]
    Approvals(approvals::Command),
    #[command(flatten)]
    Fleet(crate::fleet::Command),
    /// List the latest decisions
    Log(audit::Filter),
    /// Show one decision in full
    Explain {
        /// A decision id, as `log` prints it
        id: String,
    },
}
