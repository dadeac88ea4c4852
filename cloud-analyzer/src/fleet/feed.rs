//! Keeps a replica in step with the store. It looks ten times a second, and at once after a change of its own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::{Mutex, Notify, broadcast, watch};
use tokio::time::{sleep, timeout};

use super::Published;
use crate::Analyzer;
use crate::store::{StoredOrder, Task, Turn};

const POLL: Duration = Duration::from_millis(100);

pub struct Feed {
    pub published: watch::Sender<Arc<Published>>,
    /// Every order that is stored, in order.
    pub orders: broadcast::Sender<Arc<[StoredOrder]>>,
    /// This replica has stored an order.
    pub ordered: Notify,
    last_order: Mutex<u64>,
    loading: Mutex<()>,
}

impl Feed {
    pub fn new(published: Published, last_order: u64) -> Self {
        let (published, orders) = (watch::Sender::new(Arc::new(published)), broadcast::Sender::new(256));
        let (ordered, loading) = Default::default();
        Self { published, orders, ordered, last_order: Mutex::new(last_order), loading }
    }
}

impl Analyzer {
    pub(crate) fn latest(&self) -> Arc<Published> {
        self.feed.published.borrow().clone()
    }

    /// Takes up any change of policies, keys, tokens or revoked guards.
    pub(crate) async fn refresh(&self) -> Result<Arc<Published>> {
        let (_turn, known) = (self.feed.loading.lock().await, self.latest());
        if self.store.revisions().await?.fleet != known.revision {
            self.feed.published.send_replace(Arc::new(Published::load(&self.store, &self.keys, Some(&known)).await?));
        }
        Ok(self.latest())
    }

    /// The same, and then gives the other replicas time to do so too.
    pub(crate) async fn spread(&self) -> Result<()> {
        self.refresh().await?;
        if self.store.is_shared {
            sleep(3 * POLL).await;
        }
        Ok(())
    }

    /// The turn to change what is published, with what is published now.
    pub(crate) async fn publishing(&self) -> Result<(Turn<'_>, Arc<Published>)> {
        Ok((self.store.turn(Task::Publishing).await?, self.refresh().await?))
    }

    /// One look at the store, after a pause.
    pub(crate) async fn follow_store(&self) -> Result<()> {
        let _ = timeout(POLL, self.feed.ordered.notified()).await;
        let look = async {
            let (revisions, mut last) = (self.store.revisions().await?, self.feed.last_order.lock().await);
            if revisions.fleet != self.latest().revision {
                self.refresh().await?;
            }
            while *last < revisions.orders {
                let orders = self.store.orders_after(*last).await?;
                *last = orders.last().map_or(revisions.orders, |order| order.version);
                // With no receiver, no guard is connected.
                let _ = self.feed.orders.send(orders.into());
            }
            anyhow::Ok(())
        };
        timeout(Duration::from_secs(30), look).await.context("the store did not answer")?
    }
}
