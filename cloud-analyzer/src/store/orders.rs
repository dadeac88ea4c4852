//! Orders that wait for their guards, and the quarantines among them.

use anyhow::Result;
use callwarden_proto::v1::order::Body;
use callwarden_proto::v1::{Containment, Order, Quarantines, Restriction};
use callwarden_wire::ALL_GUARDS;
use prost::Message;
use sqlx::AnyConnection;

use super::Store;
use super::counters::{ORDERS, next};
use super::sql::{Row, rows, run, values};

const QUARANTINES: &str = "quarantines";

#[derive(Clone, Default)]
pub struct StoredOrder {
    pub version: u64,
    pub guard: String,
    pub session: String,
    /// If it is not empty, an order with the same guard, session and subject is not given again.
    pub subject: String,
    pub expires_ms: u64,
    pub traceparent: String,
    /// `None` says that the guard's labels have changed.
    pub body: Option<Body>,
}

impl StoredOrder {
    pub fn new(guard: &str, body: Option<Body>, expires_ms: u64) -> Self {
        Self { guard: guard.to_owned(), body, expires_ms, ..Self::default() }
    }

    pub fn restriction(guard: &str, session: &str, restriction: Restriction, traceparent: &str) -> Self {
        let (subject, expires_ms) = (format!("restriction {}", restriction.id), restriction.expires_ms);
        let body = Body::Containment(Containment { session: session.to_owned(), restriction: Some(restriction) });
        let (session, traceparent) = (session.to_owned(), traceparent.to_owned());
        Self { session, subject, traceparent, ..Self::new(guard, Some(body), expires_ms) }
    }
}

/// Returns its version. Versions follow the clock, so that they still rise after the store is restored from a backup.
pub(super) async fn add_order(connection: &mut AnyConnection, order: StoredOrder, now: u64) -> Result<u64> {
    let StoredOrder { guard, session, subject, expires_ms, traceparent, body, .. } = order;
    let version = next(&mut *connection, ORDERS, now * 1_000).await?;
    let subject = if subject.is_empty() { version.to_string() } else { subject };
    let body = Order { body, ..Order::default() }.encode_to_vec();
    let insert =
        "INSERT INTO orders VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (guard, session, subject) DO NOTHING";
    run(connection, insert, values![version, guard, session, subject, expires_ms, traceparent, body])
        .await
        .map(|_| version)
}

fn order(row: &Row) -> Result<StoredOrder> {
    let (version, traceparent) = (row.number("version")?, row.text("traceparent")?);
    let body = row.message::<Order>("body")?.body;
    Ok(StoredOrder { version, traceparent, ..StoredOrder::new(&row.text("guard")?, body, row.number("expires_ms")?) })
}

impl Store {
    pub async fn add_order(&self, order: StoredOrder, now: u64) -> Result<u64> {
        let mut transaction = self.writer.begin().await?;
        let version = add_order(&mut transaction, order, now).await?;
        transaction.commit().await?;
        Ok(version)
    }

    /// One page of the orders for any guard, in order.
    pub async fn orders_after(&self, version: u64) -> Result<Vec<StoredOrder>> {
        rows(
            &self.readers,
            "SELECT * FROM orders WHERE version > $1 ORDER BY version LIMIT 256",
            values![version],
            order,
        )
        .await
    }

    /// One page of a guard's orders that have not expired, in order.
    pub async fn orders_for(&self, guard: &str, version: u64, now: u64) -> Result<Vec<StoredOrder>> {
        let select = "SELECT * FROM orders WHERE guard IN ($1, $2) AND version > $3 AND expires_ms > $4 ORDER BY version LIMIT 256";
        rows(&self.readers, select, values![guard, ALL_GUARDS, version, now], order).await
    }

    pub async fn quarantines(&self) -> Result<Quarantines> {
        let select = "SELECT * FROM orders WHERE guard = $1 AND session = '' AND subject = $2";
        match rows(&self.readers, select, values![ALL_GUARDS, QUARANTINES], order).await?.pop() {
            Some(StoredOrder { body: Some(Body::Quarantines(list)), .. }) => Ok(list),
            _ => Ok(Quarantines::default()),
        }
    }

    /// The version under which an operator last changed them.
    pub async fn quarantines_version(&self) -> Result<u64> {
        self.counter(QUARANTINES).await
    }

    /// `first_version` is that of a list that is given again. Returns the order's version.
    pub async fn set_quarantines(&self, list: Quarantines, first_version: Option<u64>, now: u64) -> Result<u64> {
        let mut transaction = self.writer.begin().await?;
        let delete = "DELETE FROM orders WHERE guard = $1 AND session = '' AND subject = $2";
        run(&mut *transaction, delete, values![ALL_GUARDS, QUARANTINES]).await?;
        let order = StoredOrder::new(ALL_GUARDS, Some(Body::Quarantines(list)), u64::MAX);
        let version =
            add_order(&mut transaction, StoredOrder { subject: QUARANTINES.to_owned(), ..order }, now).await?;
        next(&mut *transaction, QUARANTINES, first_version.unwrap_or(version)).await?;
        transaction.commit().await?;
        Ok(version)
    }
}
