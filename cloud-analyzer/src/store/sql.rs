//! Runs portable SQL. Every value passes through [`Value`], which fits it to what both databases can hold.

use anyhow::Result;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe, Executor, Row as _, SqlSafeStr};

pub enum Value {
    Integer(i64),
    Text(String),
    Blob(Vec<u8>),
}

/// The values of a query's `$1`, `$2` and so on.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::sql::Value::from($value)),*] };
}
pub(crate) use values;

macro_rules! value_from {
    ($($from:ty => |$it:ident| $value:expr;)*) => {
        $(impl From<$from> for Value {
            fn from($it: $from) -> Self {
                $value
            }
        })*
    };
}

value_from! {
    i64 => |number| Self::Integer(number);
    u64 => |number| Self::Integer(number.try_into().unwrap_or(i64::MAX));
    u32 => |number| Self::Integer(number.into());
    bool => |flag| Self::Integer(flag.into());
    // PostgreSQL refuses a zero byte in text, so one in a record could block its guard for good.
    String => |text| Self::Text(if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text });
    &String => |text| text.clone().into();
    &str => |text| text.to_owned().into();
    Vec<u8> => |bytes| Self::Blob(bytes);
}

pub struct Row(pub(super) AnyRow);

impl Row {
    /// Of a column that is never negative.
    pub fn number(&self, column: &str) -> Result<u64> {
        Ok(self.0.try_get::<i64, _>(column)?.try_into().unwrap_or(0))
    }

    pub fn text(&self, column: &str) -> Result<String> {
        Ok(self.0.try_get(column)?)
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<T> {
        Ok(serde_json::from_str(&self.text(column)?)?)
    }

    pub fn message<T: prost::Message + Default>(&self, column: &str) -> Result<T> {
        Ok(T::decode(self.0.try_get::<Vec<u8>, _>(column)?.as_slice())?)
    }
}

fn bound<'q>(sql: impl SqlSafeStr, values: impl IntoIterator<Item = Value>) -> Query<'q, Any, AnyArguments> {
    values.into_iter().fold(sqlx::query(sql), |query, value| match value {
        Value::Integer(number) => query.bind(number),
        Value::Text(text) => query.bind(text),
        Value::Blob(bytes) => query.bind(bytes),
    })
}

/// Returns how many rows it changed.
pub async fn run(on: impl Executor<'_, Database = Any>, sql: impl SqlSafeStr, values: Vec<Value>) -> Result<u64> {
    Ok(bound(sql, values).execute(on).await?.rows_affected())
}

pub async fn rows<T>(
    on: impl Executor<'_, Database = Any>,
    sql: impl SqlSafeStr,
    values: Vec<Value>,
    read: impl Fn(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    bound(sql, values).fetch_all(on).await?.into_iter().map(|row| read(&Row(row))).collect()
}

/// The column `n` of the only row, or 0 if there is none.
pub async fn number(on: impl Executor<'_, Database = Any>, sql: impl SqlSafeStr, values: Vec<Value>) -> Result<u64> {
    Ok(rows(on, sql, values, |row| row.number("n")).await?.pop().unwrap_or(0))
}

/// `INSERT INTO {into} VALUES … {tail}`, many rows at a time, and in their order. Returns what `tail` does.
pub async fn insert(
    connection: &mut AnyConnection,
    into: &str,
    all: impl IntoIterator<Item = Vec<Value>>,
    tail: &str,
) -> Result<Vec<Row>> {
    let (mut all, mut returned) = (Vec::from_iter(all).into_iter(), Vec::new());
    while let Some(width) = all.as_slice().first().map(Vec::len) {
        // Few sizes, so that the statements stay prepared.
        let count = [64, 16, 4].into_iter().find(|count| *count <= all.len()).unwrap_or(1);
        let row =
            |row: usize| (1..=width).map(|column| format!("${}", row * width + column)).collect::<Vec<_>>().join(",");
        let sql = format!("INSERT INTO {into} VALUES ({}) {tail}", (0..count).map(row).collect::<Vec<_>>().join("),("));
        let values: Vec<Value> = all.by_ref().take(count).flatten().collect();
        returned.extend(bound(AssertSqlSafe(sql), values).fetch_all(&mut *connection).await?.into_iter().map(Row));
    }
    Ok(returned)
}
