//! The coding agents, and where each keeps its settings.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use strum::{EnumString, IntoStaticStr};

use crate::dialect::{ClaudeCode, Codex, Cursor, Dialect, Gemini};

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Host {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
}

impl Host {
    pub const ALL: [Self; 4] = [Self::ClaudeCode, Self::Codex, Self::Gemini, Self::Cursor];

    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::ClaudeCode => &ClaudeCode,
            Self::Codex => &Codex,
            Self::Gemini => &Gemini,
            Self::Cursor => &Cursor,
        }
    }

    /// Whether it has settings for this user, or a program on the `PATH`.
    pub fn is_present(self) -> bool {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let has_program =
            |folder: PathBuf| self.dialect().layout().programs.iter().any(|name| folder.join(name).is_file());
        self.folder(None).is_ok_and(|folder| folder.is_dir()) || std::env::split_paths(&path).any(has_program)
    }

    /// The folder with its settings for a project, or else for the user.
    pub(crate) fn folder(self, project: Option<&Path>) -> Result<PathBuf> {
        let name = self.dialect().layout().folder;
        let moved = match (project, self) {
            (Some(project), _) => Some(project.join(name)),
            (None, Self::ClaudeCode) => path_in("CLAUDE_CONFIG_DIR"),
            (None, Self::Codex) => path_in("CODEX_HOME"),
            (None, Self::Gemini) => path_in("GEMINI_CLI_HOME").map(|home| home.join(name)),
            (None, Self::Cursor) => None,
        };
        moved.or_else(|| Some(std::env::home_dir()?.join(name))).context("there is no home folder; set HOME")
    }

    /// The file that `init` puts the hooks in.
    pub fn hooks_file(self, project: Option<&Path>) -> Result<PathBuf> {
        let layout = self.dialect().layout();
        Ok(self.folder(project)?.join(if project.is_some() { layout.project_file } else { layout.user_file }))
    }

    /// What the user must do before installed hooks run.
    pub fn last_step(self) -> &'static str {
        self.dialect().layout().last_step
    }
}

pub(crate) fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}
