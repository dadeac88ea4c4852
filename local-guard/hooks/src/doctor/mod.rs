//! What the hosts' settings say about their protection.

mod hooks;
mod servers;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value as Json;

use crate::Host;
use crate::install::document::{self, Document, Syntax};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok,
    /// Something that stays unprotected in a working installation.
    Gap,
    Problem,
}

#[derive(Serialize)]
pub struct Finding {
    pub status: Status,
    pub subject: String,
    pub finding: String,
    /// What to do. Empty if all is well.
    pub advice: String,
}

impl Status {
    pub fn of(self, subject: impl ToString, finding: impl Into<String>, advice: impl Into<String>) -> Finding {
        Finding { status: self, subject: subject.to_string(), finding: finding.into(), advice: advice.into() }
    }
}

/// Checks the user's hosts and those of `project`. `mcp_files` are further MCP configurations.
pub fn examine(project: &Path, mcp_files: &[PathBuf], home: &Path) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for host in Host::ALL {
        let mut is_hooked = false;
        if host.is_present() || host.folder(Some(project))?.is_dir() {
            let own = hooks::examine(host, project, home)?;
            is_hooked = own.iter().all(|finding| finding.status != Status::Problem);
            findings.extend(own);
        }
        for file in servers::files(host, project)? {
            findings.extend(servers::examine(&file, is_hooked));
        }
    }
    findings.extend(servers::examine(&project.join(".vscode/mcp.json"), false));
    for file in mcp_files {
        anyhow::ensure!(file.exists(), "there is no file {}", file.display());
        findings.extend(servers::examine(file, false));
    }
    if findings.is_empty() {
        let advice = "Run `callwarden init HOST`, or name an MCP configuration with --mcp.";
        findings.push(Status::Problem.of("hosts", "No coding agent or MCP server was found.", advice));
    }
    Ok(findings)
}

/// A settings file in JSON, or Codex's in TOML. No file reads as an empty one.
fn load(path: &Path, syntax: Syntax) -> Result<Json> {
    let text = document::read(path)?;
    if !is_toml(path) {
        return Ok(Document::parse(text.as_deref(), syntax)?.json());
    }
    // The full error quotes the line, which may hold a secret.
    toml::from_str(&text.unwrap_or_default()).map_err(|error| anyhow::anyhow!("it is not TOML: {}", error.message()))
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

fn unreadable(subject: impl ToString, path: &Path, error: &anyhow::Error) -> Finding {
    Status::Problem.of(subject, format!("Cannot read {}: {error:#}.", path.display()), "Correct the file.")
}

/// The program of a command line, if it cannot be run.
fn missing_program(words: &[String]) -> Option<&String> {
    let runs = |path: PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let folders = std::env::var_os("PATH").unwrap_or_default();
    words.first().filter(|program| !std::env::split_paths(&folders).any(|folder| runs(folder.join(program))))
}
