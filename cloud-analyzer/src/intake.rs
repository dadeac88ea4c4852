//! Group commit: what many guards send at about the same time shares one transaction, and so one sync.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::sync::{Mutex, mpsc, oneshot};

const GROUP_ITEMS: usize = 512;
const GROUP_BYTES: usize = 2 << 20;
/// A connection that has gone silent must not hold a lane for good.
const DEADLINE: Duration = Duration::from_secs(45);

type Waiting<T, R> = (T, usize, oneshot::Sender<Result<R>>);

pub struct Intake<T, R> {
    sender: mpsc::Sender<Waiting<T, R>>,
    queue: Mutex<mpsc::Receiver<Waiting<T, R>>>,
}

impl<T, R> Default for Intake<T, R> {
    fn default() -> Self {
        let (sender, queue) = mpsc::channel(4 * GROUP_ITEMS);
        Self { sender, queue: Mutex::new(queue) }
    }
}

impl<T, R> Intake<T, R> {
    /// Returns after the commit.
    pub async fn submit(&self, item: T, bytes: usize) -> Result<R> {
        let (reply, answer) = oneshot::channel();
        self.sender.send((item, bytes, reply)).await.ok().context("the analyzer is stopping")?;
        answer.await.context("the analyzer is stopping")?
    }

    /// Waits for one item, and takes with it those that are waiting too.
    pub async fn next_group(&self) -> Group<T, R> {
        let mut queue = self.queue.lock().await;
        let (mut next, mut items, mut replies, mut total) = (queue.recv().await, Vec::new(), Vec::new(), 0);
        while let Some((item, bytes, reply)) = next {
            items.push(item);
            replies.push(reply);
            total += bytes;
            next = (items.len() < GROUP_ITEMS && total < GROUP_BYTES).then(|| queue.try_recv().ok()).flatten();
        }
        Group { items, replies }
    }
}

pub struct Group<T, R> {
    items: Vec<T>,
    replies: Vec<oneshot::Sender<Result<R>>>,
}

impl<T: Clone, R> Group<T, R> {
    /// `store` gives one answer for each item.
    pub async fn store<F: Future<Output = Result<Vec<R>>>>(self, store: impl Fn(Arc<[T]>) -> F) {
        let store =
            async |items| tokio::time::timeout(DEADLINE, store(items)).await.context("the store did not answer")?;
        let (items, replies) = (Arc::<[T]>::from(self.items), self.replies);
        match store(items.clone()).await {
            Ok(answers) => replies.into_iter().zip(answers).for_each(|(reply, answer)| drop(reply.send(Ok(answer)))),
            // The database refused something in the group. One guard's batch must not block the others.
            Err(error) if items.len() > 1 && matches!(error.downcast_ref(), Some(sqlx::Error::Database(_))) => {
                for (item, reply) in items.iter().zip(replies) {
                    let answers = store(Arc::from([item.clone()])).await;
                    drop(reply.send(answers.and_then(|mut answers| answers.pop().context("the store gave no answer"))));
                }
            }
            Err(error) => replies
                .into_iter()
                .for_each(|reply| drop(reply.send(Err(anyhow!("the analyzer's database failed: {error:#}"))))),
        }
    }
}
