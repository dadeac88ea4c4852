//! `store backup | restore | move`. They open the database themselves, and need no running analyzer.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use callwarden_analyzer::archive;
use callwarden_runtime::{Home, Tier, settings};
use serde_json::json;

use crate::output::{self, Format};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a consistent copy to a new file, also while analyzers run
    Backup { file: PathBuf },
    /// Fill a new, empty store from a backup
    Restore {
        file: PathBuf,
        /// The cluster key is lost or stolen: leave the keys and tokens out. Every guard must then join again
        #[arg(long)]
        new_keys: bool,
    },
    /// Move the home folder's SQLite store into the PostgreSQL database that `analyzer.database` names
    Move,
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<ExitCode> {
    let settings = &settings::load(home, Tier::Analyzer, &[])?;
    let key = callwarden_analyzer::Settings::cluster_key(settings, home);
    let (rows, what, advice) = match command {
        Command::Backup { file } => {
            let advice = format!("It does not hold the cluster key. Keep a copy of {} apart from it.", key.display());
            (archive::backup(home, settings, &file).await?, "backed up", advice)
        }
        Command::Restore { file, new_keys } => {
            let rows = archive::restore(home, settings, &file, new_keys).await?;
            let lost = match new_keys {
                true => {
                    "policies, quarantines, revocations and erasures made since the backup, before guards join again"
                }
                false => "revocations and erasures made since the backup",
            };
            (rows, "restored", format!("Start the analyzer, and repeat the {lost}."))
        }
        Command::Move => {
            let advice = format!(
                "Start the analyzer, and then delete analyzer/analyzer.db.old, which `erase` does not reach. Each further replica needs a copy of {}.",
                key.display()
            );
            (archive::move_to_postgres(home, settings).await?, "moved", advice)
        }
    };
    format.print(&json!({"rows": rows}), format!("Rows {what}: {rows}."))?;
    output::note(advice);
    Ok(ExitCode::SUCCESS)
}
