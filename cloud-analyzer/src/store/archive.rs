//! Backup, restore, and the move from SQLite to PostgreSQL.
//!
//! A backup is JSON Lines: a header, one line for each row, and a count that shows it to be whole. A row is its table's
//! name and its values, of which a blob is a list with one Base64 string. It restores into either database.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use callwarden_runtime::{Home, Tier, now};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sqlx::{AnyConnection, AssertSqlSafe, Executor, Row};

use super::counters::{self, POLICIES};
use super::sql::{Value, insert};
use super::{MIGRATIONS, MOVED, Store, StoredKey, sqlite_file};
use crate::Settings;
use crate::keys::is_cluster_key;

const KIND: &str = "callwarden backup";

#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    format: usize,
    created_ms: u64,
}

/// Those that the first `format` migrations create.
fn tables(format: usize) -> Vec<&'static str> {
    let lines = MIGRATIONS.into_iter().take(format).flat_map(str::lines);
    lines.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next()).collect()
}

/// Writes one moment of the store to `file`, also while analyzers run. Returns the number of rows.
pub async fn backup(home: &Home, settings: &Settings, file: &Path) -> Result<u64> {
    ensure!(
        settings.database.is_some() || sqlite_file(home).exists(),
        "no analyzer has run in {}",
        home.path().display()
    );
    ensure!(!file.exists(), "{} exists; choose another name", file.display());
    let folder = std::path::absolute(file)?.with_file_name("");
    let draft =
        tempfile::NamedTempFile::new_in(&folder).with_context(|| format!("cannot write in {}", folder.display()))?;
    let rows = Store::connect(home, settings.database.as_deref()).await?.export(draft.as_file()).await?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(file)?;
    Ok(rows)
}

/// Fills a store that has never been used. With `new_keys`, the backup's keys and tokens are left out.
pub async fn restore(home: &Home, settings: &Settings, file: &Path, new_keys: bool) -> Result<u64> {
    let source = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    let _lock = home.claim(Tier::Analyzer)?;
    let store = Store::connect(home, settings.database.as_deref()).await?;
    let restore = async {
        let mut transaction = store.writer.begin().await?;
        let (rows, created_ms) = store.import(&mut transaction, source).await?;
        settle_keys(&mut transaction, &settings.cluster_key(home), new_keys).await?;
        // Guards may hold versions that were published after the backup: at most one a second, and a hundred more.
        let seconds = now().saturating_sub(created_ms) / 1_000;
        counters::add(&mut *transaction, POLICIES, seconds.cast_signed() + 100).await?;
        anyhow::Ok(transaction.commit().await.map(|()| rows)?)
    };
    restore.await.with_context(|| format!("cannot restore {}", file.display()))
}

async fn settle_keys(connection: &mut AnyConnection, file: &Path, new_keys: bool) -> Result<()> {
    let key = |row: &super::sql::Row| {
        Ok(StoredKey { public_key: row.text("public_key")?, salt: row.text("salt")?, ..StoredKey::default() })
    };
    let Some(authority) =
        super::sql::rows(&mut *connection, "SELECT * FROM keys WHERE generation = 0", Vec::new(), key).await?.pop()
    else {
        return Ok(());
    };
    match (is_cluster_key(file, &authority)?, new_keys) {
        (true, false) => Ok(()),
        (false, true) => Ok(connection.execute("DELETE FROM keys; DELETE FROM tokens").await.map(drop)?),
        (false, false) => bail!("first put its cluster key at {}; if that is lost, use --new-keys", file.display()),
        (true, true) => bail!("{} is the old cluster key; for new keys, delete or replace it", file.display()),
    }
}

/// Copies the home's SQLite store into the PostgreSQL database of the settings, and then sets the file aside.
pub async fn move_to_postgres(home: &Home, settings: &Settings) -> Result<u64> {
    let url = settings.database.as_deref().context("first set `analyzer.database` to the PostgreSQL URL to move to")?;
    let (_lock, file) = (home.claim(Tier::Analyzer)?, sqlite_file(home));
    ensure!(file.exists(), "there is no SQLite store to move in {}", home.path().display());
    let (from, to) = (Store::connect(home, None).await?, Store::connect(home, Some(url)).await?);
    let draft = tempfile::NamedTempFile::new_in(home.state(Tier::Analyzer))?;
    from.export(draft.as_file()).await?;
    let mut transaction = to.writer.begin().await?;
    let (rows, _) = to.import(&mut transaction, draft.reopen()?).await.context("cannot move the store")?;
    transaction.commit().await?;
    from.readers.close().await;
    from.writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").await?;
    from.writer.close().await;
    File::create(file.with_file_name(MOVED))?;
    std::fs::rename(&file, file.with_added_extension("old"))?;
    Ok(rows)
}

impl Store {
    async fn export(&self, file: &File) -> Result<u64> {
        let (mut file, mut count) = (BufWriter::new(file), 0);
        let mut snapshot = self.readers.begin().await?;
        if self.is_shared {
            snapshot.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        }
        let format =
            super::sql::number(&mut *snapshot, "SELECT count(*) AS n FROM migrations", Vec::new()).await? as usize;
        ensure!(format <= MIGRATIONS.len(), "a newer callwarden wrote this store (format {format})");
        writeln!(file, "{}", json!(Header { kind: KIND.to_owned(), format, created_ms: now() }))?;
        for table in tables(format) {
            let mut rows = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(&mut *snapshot);
            while let Some(row) = rows.try_next().await? {
                let value = |column| {
                    let plain = row
                        .try_get::<i64, _>(column)
                        .map(Json::from)
                        .or_else(|_| row.try_get::<String, _>(column).map(Json::from));
                    plain.or_else(|_| row.try_get::<Vec<u8>, _>(column).map(|bytes| json!([STANDARD.encode(bytes)])))
                };
                let values = (0..row.len()).map(value).collect::<Result<Vec<_>, _>>()?;
                serde_json::to_writer(&mut file, &(table, values))?;
                writeln!(file)?;
                count += 1;
            }
        }
        writeln!(file, "{count}")?;
        file.flush().map(|()| count).map_err(Into::into)
    }

    /// Returns the number of rows, and the backup's time.
    async fn import(&self, transaction: &mut AnyConnection, file: File) -> Result<(u64, u64)> {
        let mut lines =
            BufReader::new(file).lines().filter(|line| line.as_ref().map_or(true, |line| !line.trim().is_empty()));
        let header = lines
            .next()
            .and_then(Result::ok)
            .and_then(|line| serde_json::from_str(line.trim_start_matches('\u{feff}')).ok());
        let Header { format, created_ms, .. } =
            header.filter(|header: &Header| header.kind == KIND).context("it is not a callwarden backup")?;
        ensure!(format <= MIGRATIONS.len(), "a newer callwarden wrote it (format {format})");
        ensure!(
            self.migrate(transaction, format).await? == 0,
            "the store has been used already; name an empty database, or set analyzer/analyzer.db* aside"
        );
        let (tables, mut pending, mut count) = (tables(format), ("", Vec::new()), 0_u64);
        loop {
            let line = lines.next().context("it was cut short")??;
            if let Ok(written) = line.trim().parse::<u64>() {
                ensure!(written == count, "it has {count} rows, and should have {written}");
                break;
            }
            count += 1;
            let (table, values) =
                parse(&line, &tables).with_context(|| format!("row {count} is damaged or cut short"))?;
            if table != pending.0 || pending.1.len() == 64 {
                flush(transaction, std::mem::replace(&mut pending, (table, Vec::new()))).await?;
            }
            pending.1.push(values);
        }
        flush(transaction, pending).await?;
        self.migrate(transaction, MIGRATIONS.len()).await?;
        transaction.execute("UPDATE jobs SET lease_ms = 0, fence = ''; UPDATE guards SET online_ms = 0").await?;
        Ok((count, created_ms))
    }
}

async fn flush(connection: &mut AnyConnection, (table, rows): (&str, Vec<Vec<Value>>)) -> Result<()> {
    insert(connection, table, rows, "").await.map(drop)
}

/// The table's name is ours and not the file's, since it goes into SQL.
fn parse(line: &str, tables: &[&'static str]) -> Result<(&'static str, Vec<Value>)> {
    let (name, values): (&str, Vec<Json>) = serde_json::from_str(line)?;
    let value = |value: Json| match value {
        Json::Number(number) => Ok(number.as_i64().context("a number is not whole")?.into()),
        Json::String(text) => Ok(text.into()),
        Json::Array(blob) => {
            Ok(STANDARD.decode(blob.first().and_then(Json::as_str).context("a blob is empty")?)?.into())
        }
        _ => bail!("a value is of no known type"),
    };
    let table = tables.iter().find(|table| **table == name).context("its table is unknown")?;
    Ok((table, values.into_iter().map(value).collect::<Result<_>>()?))
}
