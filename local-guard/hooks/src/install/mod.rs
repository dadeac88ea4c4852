//! Puts callwarden into a host's settings, and takes it out again.

pub(crate) mod document;
pub(crate) mod hooks;
mod original;
pub(crate) mod servers;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::document::{Document, Syntax};
use self::original::Original;
use crate::Host;

/// How a host starts callwarden.
pub struct Launch {
    /// The binary's absolute path.
    pub program: String,
    /// The flags that lead to the guard.
    pub flags: Vec<String>,
}

/// What `init` puts into a file.
#[derive(Clone, Copy)]
pub enum Part {
    Hooks(Host),
    Servers,
}

/// A change to one file. Nothing is written before `apply`, so that one bad file stops them all.
pub struct Change {
    path: PathBuf,
    /// `None` stands for no file.
    before: Option<String>,
    after: Option<String>,
    original: Original,
    is_undo: bool,
    /// The servers that were left as they are, and why.
    pub skipped: Vec<String>,
}

impl Change {
    /// Installs `part`, or with no `launch` takes it out. `originals` is a folder for what an undo needs.
    pub fn plan(path: &Path, part: Part, launch: Option<&Launch>, originals: &Path) -> Result<Self> {
        let plan = || {
            let path = document::resolve(path)?;
            let before = document::read(&path)?;
            let (name, syntax) = match part {
                Part::Hooks(host) => ("hooks", Syntax::of(host)),
                Part::Servers => ("servers", Syntax::Loose),
            };
            let original = Original::of(originals, &path, name);
            let start = if launch.is_some() { before.clone() } else { original.text(&before) };
            let document = Document::parse(start.as_deref(), syntax)?;
            let mut skipped = Vec::new();
            match (part, launch) {
                (Part::Hooks(host), Some(launch)) => hooks::install(&document, host, launch)?,
                (Part::Hooks(host), None) => hooks::remove(&document, host)?,
                (Part::Servers, Some(launch)) => {
                    start.as_ref().context("there is no such file")?;
                    skipped = servers::wrap(&document, launch)?;
                }
                (Part::Servers, None) => servers::unwrap(&document)?,
            }
            let after = document.changed_text().or(start);
            anyhow::Ok(Self { path, before, after, original, is_undo: launch.is_none(), skipped })
        };
        plan().with_context(|| format!("cannot use {}, so nothing was changed", path.display()))
    }

    /// Returns whether the file changed.
    pub fn apply(&self) -> Result<bool> {
        let changes = self.after != self.before;
        let apply = || {
            if changes {
                // Hosts write to their own settings while they run.
                anyhow::ensure!(document::read(&self.path)? == self.before, "it has just changed; try again");
                if !self.is_undo {
                    self.original.keep(&self.before, &self.after)?;
                }
                document::write(&self.path, self.after.as_deref())?;
            }
            if self.is_undo { self.original.forget() } else { Ok(()) }
        };
        apply().with_context(|| format!("cannot write {}", self.path.display())).map(|()| changes)
    }
}

/// Whether these words run `callwarden SUBCOMMAND`. A renamed binary is known by the flags that `init` gave it.
fn runs(words: &[String], subcommand: &str) -> bool {
    let [program, first, flags @ ..] = words else { return false };
    let mut own_flags = flags.iter().take_while(|flag| *flag != "--");
    let is_named = program.rsplit('/').next().is_some_and(|name| name.starts_with("callwarden"));
    first == subcommand && (is_named || own_flags.any(|flag| flag == "--start-guard"))
}
