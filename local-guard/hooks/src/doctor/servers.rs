//! Which MCP servers run through the proxy.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value as Json;

use super::{Finding, Status, is_toml, load, missing_program, unreadable};
use crate::Host;
use crate::host::path_in;
use crate::install::document::{self, Document, Syntax};
use crate::install::servers;

pub fn files(host: Host, project: &Path) -> Result<Vec<PathBuf>> {
    let both = |name| anyhow::Ok(vec![host.folder(None)?.join(name), host.folder(Some(project))?.join(name)]);
    let mut files = match host {
        Host::ClaudeCode => {
            let user = path_in("CLAUDE_CONFIG_DIR").or_else(std::env::home_dir).map(|it| it.join(".claude.json"));
            user.into_iter().chain([project.join(".mcp.json")]).collect()
        }
        Host::Codex => both("config.toml")?,
        Host::Gemini => both("settings.json")?,
        Host::Cursor => both("mcp.json")?,
    };
    files.dedup();
    Ok(files)
}

/// `is_hooked` says that the host that reads this file has working hooks.
pub fn examine(file: &Path, is_hooked: bool) -> Vec<Finding> {
    let wrap = match is_toml(file) {
        true => "Put `callwarden mcp --start-guard --` before its command.".to_owned(),
        false => {
            format!("Run `callwarden init --mcp {}`.", shlex::try_quote(&file.to_string_lossy()).unwrap_or_default())
        }
    };
    let finding = |(name, server): (String, Json)| {
        let cannot = |reason| format!("It cannot be wrapped: {reason}. Rely on hooks, or replace the server.");
        let wrap = servers::check_remote(&server).map_or_else(cannot, |()| wrap.clone());
        let (status, state, advice) = match servers::wrapper(&server).as_deref().map(missing_program) {
            Some(None) => (Status::Ok, "is wrapped".to_owned(), ""),
            Some(Some(program)) => (Status::Problem, format!("runs {program}, which is not there"), &*wrap),
            None if is_hooked => {
                (Status::Gap, "is not wrapped: hooks see its calls, not its tool descriptions".into(), &*wrap)
            }
            None => (Status::Problem, "is not wrapped, and no hook sees its calls".to_owned(), &*wrap),
        };
        status.of("mcp", format!("The server `{name}` in {} {state}.", file.display()), advice)
    };
    read(file).map_or_else(|error| vec![unreadable("mcp", file, &error)], |all| all.into_iter().map(finding).collect())
}

fn read(file: &Path) -> Result<Vec<(String, Json)>> {
    if is_toml(file) {
        let servers = load(file, Syntax::Strict)?.get("mcp_servers").and_then(Json::as_object).cloned();
        return Ok(servers.into_iter().flatten().collect());
    }
    let document = Document::parse(document::read(file)?.as_deref(), Syntax::Loose)?;
    let all = servers::all(&document)?.into_iter();
    Ok(all.map(|(name, server)| (name, server.to_serde_value().unwrap_or_default())).collect())
}
