//! A file as it was before `init`. While nobody has changed it since, an undo puts it back byte for byte.

use std::fs::DirBuilder;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::document;

pub struct Original(PathBuf);

/// `None` stands for no file.
#[derive(Serialize, Deserialize)]
struct Record {
    before: Option<String>,
    after: Option<String>,
}

impl Original {
    pub fn of(folder: &Path, file: &Path, part: &str) -> Self {
        Self(folder.join(format!("{part}-{:.16}.json", blake3::hash(file.as_os_str().as_bytes()).to_hex())))
    }

    /// The text from before `init` if `current` is what `init` wrote, and else `current`.
    pub fn text(&self, current: &Option<String>) -> Option<String> {
        let record = std::fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
        record.filter(|record| record.after == *current).map_or_else(|| current.clone(), |record| record.before)
    }

    pub fn keep(&self, before: &Option<String>, after: &Option<String>) -> Result<()> {
        let record = Record { before: self.text(before), after: after.clone() };
        // Settings hold secrets.
        DirBuilder::new().recursive(true).mode(0o700).create(self.0.parent().unwrap_or(&self.0))?;
        document::write(&self.0, Some(&serde_json::to_string(&record)?))
    }

    pub fn forget(&self) -> Result<()> {
        if self.0.exists() { document::write(&self.0, None) } else { Ok(()) }
    }
}
