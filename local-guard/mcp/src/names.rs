//! What a proxy calls its server, its session and its workspace, unless it is told.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};

const NAME_BYTES: usize = 64;
/// Words of a command that say how a server is run, and not which.
const RUNNERS: &str = "npx npm pnpm yarn bun bunx deno node tsx uv uvx pipx python java dotnet go cargo docker podman \
    env sh bash run exec dlx tool index main __main__ server cli dist build src bin lib";
/// Programs that stand between an agent and the command in its settings.
const WRAPPERS: [&str; 10] = ["sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "env", "timeout", "sudo"];

/// A name that policies can tell from the tool's, in `mcp__NAME__tool`.
pub fn server(name: &str) -> String {
    let parts = name.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|part| !part.is_empty());
    let name = parts.collect::<Vec<_>>().join("_");
    let name = name[..name.floor_char_boundary(NAME_BYTES)].trim_end_matches('_');
    if name.is_empty() { "server" } else { name }.to_owned()
}

/// The package, script or program that a command runs.
pub fn of_command(command: &[OsString]) -> String {
    // A setting such as `-e KEY=value` may hold a secret.
    let words = command.iter().filter_map(|word| word.to_str()).filter(|it| !it.starts_with('-') && !it.contains('='));
    let is_runner = |stem: &str| RUNNERS.split(' ').any(|it| it == stem.trim_end_matches(char::is_numeric));
    let mut stems = words.flat_map(|word| {
        let mut stems = word.rsplit('/').filter_map(|part| part.split(['.', '@', ':']).next());
        // `node` says nothing wherever it is installed, but `index.js` is known by its folder.
        let is_script = [".js", ".mjs", ".ts", ".py"].iter().any(|ending| word.ends_with(ending));
        stems.by_ref().take(if is_script { 3 } else { 1 }).collect::<Vec<_>>()
    });
    server(stems.find(|stem| !stem.is_empty() && !is_runner(stem)).unwrap_or_default())
}

/// The same for all proxies that one process starts, and for no others: process ids come round again.
pub fn agent_session() -> Result<String> {
    let advice = "cannot tell which process started the proxy; name a session with --session";
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").context(advice)?;
    let mut pid = std::os::unix::process::parent_id().to_string();
    loop {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).context(advice)?;
        let stat = String::from_utf8_lossy(&stat);
        // Fields 4 and 22, which follow the program's name in brackets.
        let mut fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let (parent, started) = fields.nth(1).zip(fields.nth(17)).context(advice)?;
        if matches!(parent, "0" | "1") || !is_wrapper(&pid) {
            return Ok(format!("mcp-{pid}-{started}-{}", boot.trim()));
        }
        pid = parent.to_owned();
    }
}

/// A shell with no command or script is a person's, and wraps nothing.
fn is_wrapper(pid: &str) -> bool {
    let command = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let command = String::from_utf8_lossy(&command);
    let mut words = command.split_terminator('\0');
    let program = words.next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    WRAPPERS.contains(&program) && words.any(|word| !word.starts_with('-'))
}

/// For a proxy that serves HTTP, where nothing says which agent is calling.
pub fn new_session() -> Result<String> {
    Ok(format!("mcp-{}", callwarden_runtime::random_hex::<16>()?))
}

/// The folder that a server inherits. Desktop clients start in `/` or the home folder, which are no workspace: the
/// guard would take every file for the agent's own.
pub fn workspace() -> Option<String> {
    let folder = std::env::current_dir().ok()?;
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let is_too_wide = home.as_deref().unwrap_or(Path::new("/")).starts_with(&folder);
    folder.into_os_string().into_string().ok().filter(|_| !is_too_wide)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_named_after_what_its_command_runs() {
        for (command, name) in [
            ("npx -y @modelcontextprotocol/server-filesystem@2026.8.31 /srv", "server-filesystem"),
            ("/usr/bin/python3.11 -m mcp_server_git", "mcp_server_git"),
            ("node /opt/mail/dist/index.js", "mail"),
            ("docker run -i --rm -e TOKEN=abc mcp/fetch:latest", "fetch"),
            ("./my__tools_", "my_tools"),
            ("python server.py", "server"),
        ] {
            assert_eq!(of_command(&command.split(' ').map(OsString::from).collect::<Vec<_>>()), name);
        }
    }
}
