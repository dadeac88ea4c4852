//! The little that one hook process leaves for the next.
//!
//! A fixed number of small files, where a new note may push out an old one, so nothing needs tidying.
//! Losing a note is safe: the workspace is reported again, or a result counts as a stranger's text.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

const FILES: u16 = 1024;

pub struct Notes(PathBuf);

impl Notes {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn get(&self, subject: &str) -> Option<String> {
        let (file, digest) = self.place(subject);
        Some(fs::read_to_string(file).ok()?.strip_prefix(&digest)?.to_owned())
    }

    pub fn put(&self, subject: &str, note: &str) {
        let (file, digest) = self.place(subject);
        let folder = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        let _ = folder.and_then(|()| fs::write(file, digest + note));
    }

    fn place(&self, subject: &str) -> (PathBuf, String) {
        let digest = blake3::hash(subject.as_bytes());
        let [first, second, ..] = *digest.as_bytes();
        (self.0.join((u16::from_le_bytes([first, second]) % FILES).to_string()), digest.to_string())
    }
}
