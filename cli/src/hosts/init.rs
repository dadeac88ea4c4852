//! `init`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use callwarden_hooks::Host;
use callwarden_hooks::install::{Change, Launch, Part};
use callwarden_runtime::Home;
use serde_json::json;

use crate::output::{self, Format};

#[derive(clap::Args)]
pub struct Flags {
    /// The agents to install hooks for [default: those on this machine, unless --mcp is given]
    #[arg(value_parser = super::host(), ignore_case = true, value_name = "HOST")]
    hosts: Vec<Host>,
    /// Install the hooks for the project in the current folder, not for the user
    #[arg(long)]
    project: bool,
    /// Wrap the servers in this MCP configuration; may be repeated
    #[arg(long, value_name = "FILE")]
    mcp: Vec<PathBuf>,
    /// Use the guard that someone else runs at this socket, and start none
    #[arg(long, env = "CALLWARDEN_SOCKET", value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Take out what `init` put in
    #[arg(long)]
    undo: bool,
}

pub fn run(home: &Home, format: Format, flags: Flags) -> Result<ExitCode> {
    let targets = targets(&flags)?;
    let launch = (!flags.undo).then(|| launch(home, flags.socket.as_deref())).transpose()?;
    let plan = |(file, part): &(PathBuf, Part)| Change::plan(file, *part, launch.as_ref(), &home.path().join("undo"));
    // A plan for each file comes first, and then the guard: hooks with no guard would block every call.
    targets.iter().try_for_each(|target| plan(target).map(drop))?;
    if !flags.undo && flags.socket.is_none() {
        crate::background::ensure_guard(home, &crate::serve::guard_settings(home, None)?.socket(home))?;
    }

    for target @ (file, part) in &targets {
        // Planned again, since one file can hold both hooks and servers.
        let change = plan(target)?;
        let changed = change.apply()?;
        let (subject, done, last_step) = match part {
            Part::Hooks(host) => (host.to_string(), ["Installed the hooks", "Removed the hooks"], host.last_step()),
            Part::Servers => ("mcp".into(), ["Wrapped the servers", "Unwrapped the servers"], RESTART),
        };
        let next = (changed && !flags.undo).then_some(last_step);
        if format == Format::Json {
            let file = file.to_string_lossy();
            output::json(
                &json!({"subject": subject, "file": file, "changed": changed, "skipped": change.skipped, "next": next}),
            )?;
            continue;
        }
        let [installed, removed] = done;
        let done = if flags.undo { removed } else { installed };
        output::line(format!(
            "{subject}: {} in {}.",
            if changed { done } else { "Nothing to change" },
            file.display()
        ))?;
        for advice in change.skipped.iter().map(String::as_str).chain(next) {
            output::line(format!("  {advice}"))?;
        }
    }
    output::note(match (flags.undo, flags.socket) {
        (true, _) => "A guard that runs in the background stays until `callwarden stop`.",
        (false, None) => {
            "The guard is running, and starts again on demand. `callwarden doctor` shows what is protected."
        }
        (false, Some(_)) => "Calls are denied while no guard listens at that socket. `callwarden doctor` checks it.",
    });
    Ok(ExitCode::SUCCESS)
}

const RESTART: &str = "Restart the agent. A remote server that you sign in to in a browser does not work when wrapped.";

fn targets(Flags { hosts, project, mcp, undo, .. }: &Flags) -> Result<Vec<(PathBuf, Part)>> {
    let project = project.then(std::env::current_dir).transpose()?;
    let mut targets = Vec::new();
    for host in Host::ALL {
        let file = || host.hooks_file(project.as_deref());
        let is_default = hosts.is_empty() && mcp.is_empty() && (host.is_present() || file()?.exists());
        if is_default || hosts.contains(&host) {
            targets.push((file()?, Part::Hooks(host)));
        }
    }
    targets.extend(mcp.iter().map(|file| (file.clone(), Part::Servers)));
    // One file can hold both hooks and servers, and its last change must be undone first.
    if *undo {
        targets.reverse();
    }
    ensure!(
        *undo || !targets.is_empty(),
        "no coding agent was found; name one, as in `callwarden init claude-code`, or give --mcp FILE"
    );
    Ok(targets)
}

fn launch(home: &Home, socket: Option<&Path>) -> Result<Launch> {
    let text = |path: &Path| {
        let path = std::path::absolute(path)?;
        path.to_str().map(str::to_owned).with_context(|| format!("JSON cannot hold the path {}", path.display()))
    };
    let mut flags = vec!["--home".to_owned(), text(home.path())?];
    match socket {
        Some(socket) => flags.extend(["--socket".to_owned(), text(socket)?]),
        None => flags.push("--start-guard".to_owned()),
    }
    Ok(Launch { program: text(&std::env::current_exe()?)?, flags })
}
