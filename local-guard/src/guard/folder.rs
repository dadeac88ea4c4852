//! The guard's store, and the key that its fingerprints were made with. Neither is of use without the other.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use callwarden_engine::Keyer;
use callwarden_runtime::secret_file;

use crate::store::Store;

pub fn open(folder: &Path) -> Result<(Store, Keyer)> {
    let (database, key_file) = (folder.join("guard.db"), folder.join("fingerprint.key"));
    let open = || {
        // The key is made last, so it shows that there was a store. A new one would lack its policy and restrictions.
        let has_store = database.metadata().is_ok_and(|file| file.len() > 0);
        ensure!(has_store || !key_file.exists(), "{} is missing or empty", database.display());
        let store = Store::open(&database)?;
        // Under a new key, no stored session would recognise anything that it had read.
        ensure!(key_file.exists() || store.is_unused(), "{} is missing", key_file.display());
        Ok((store, Keyer::new(secret_file(&key_file)?)))
    };
    open().map_err(|error: anyhow::Error| {
        // SQLite's errors say the same again as their own cause.
        let causes: Vec<_> = error.chain().take(2).map(ToString::to_string).collect();
        anyhow!(
            "{}. Unless the disk is only full, restore {} from a backup, or move guard.db* and \
             fingerprint.key out of it to start with no sessions, restrictions or published policy",
            causes.join(": "),
            folder.display()
        )
    })
}
