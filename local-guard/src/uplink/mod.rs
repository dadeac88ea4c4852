//! Keeps the link to the analyzer: records go up, orders come down. No decision waits for it.

mod link;
mod membership;
mod orders;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use backon::{BackoffBuilder, ExponentialBuilder};
use callwarden_proto::MAX_MESSAGE_BYTES;
use callwarden_proto::v1::uplink_client::UplinkClient;
use callwarden_proto::v1::{Holding, IngestRequest};
use callwarden_runtime::{now, read_secret, socket};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::Channel;

pub use self::link::{Link, stored_policy};
use self::membership::Membership;
pub use self::membership::join;
pub use self::orders::stored_quarantines;
use crate::guard::Guard;
use crate::store::lock;

/// Records that come within this time of each other share a batch.
const LINGER: Duration = Duration::from_millis(25);
const DEADLINE: Duration = Duration::from_secs(60);
const HEARTBEAT: Duration = Duration::from_secs(10);
const SECOND: Duration = Duration::from_secs(1);

pub async fn run(guard: Arc<Guard>) {
    // Jitter adds up to as much again, so that a fleet does not come back all at once.
    let backoff = |least, most| {
        ExponentialBuilder::new().with_min_delay(least).with_max_delay(most).with_jitter().without_max_times().build()
    };
    let fresh = || match guard.link.pin().membership.is_some() || guard.settings.join.is_some() {
        true => backoff(SECOND / 4, 8 * SECOND),
        false => backoff(SECOND / 20, SECOND),
    };
    let mut delays = fresh();
    loop {
        let (started, membership) = (Instant::now(), guard.link.pin().membership);
        let outcome = converse(&guard).await;
        if guard.link.is_connected() && started.elapsed() > SECOND {
            delays = fresh();
        }
        let fault = match outcome {
            Ok(()) if guard.link.is_configured() => continue,
            Ok(()) => String::new(),
            Err(error) => error.downcast_ref::<tonic::Status>().map_or(format!("{error:#}"), |it| it.message().into()),
        };
        guard.link.set_connected(false);
        if std::mem::replace(&mut *lock(&guard.link.fault), fault.clone()) != fault && !fault.is_empty() {
            tracing::warn!("the analyzer is out of reach, so records wait in the spool: {fault}");
        }
        let _ = timeout(delays.next().unwrap_or(DEADLINE), changed(&guard, &membership)).await;
    }
}

/// Returns once the guard has joined a cluster, or has a new certificate.
async fn changed(guard: &Guard, known: &Option<Membership>) {
    loop {
        sleep(SECOND / 2).await;
        if Membership::load(&guard.home).is_ok_and(|membership| membership != *known) {
            return;
        }
    }
}

/// Ends well if there is no analyzer, or if the link is to be made anew.
async fn converse(guard: &Guard) -> Result<()> {
    let (home, settings) = (&guard.home, &guard.settings);
    if let Some(cluster) = settings.join.as_ref().filter(|_| guard.link.pin().membership.is_none())
        && Membership::load(home)?.is_none()
    {
        let token = read_secret(&home.path().join(&cluster.token_file))?;
        tracing::info!("joined as the guard {}", join(home, &cluster.address, &token).await.context("cannot join")?);
    }
    if block_in_place(|| guard.link.discover(home, settings, &guard.store))?
        && let Some(former) = block_in_place(|| stored_policy(&guard.store))?
    {
        guard.policies.swap(Ok(former));
    }
    let pin = guard.link.pin();
    let channel = match (&pin.membership, &settings.analyzer) {
        _ if pin.key.is_none() => return Ok(()),
        (Some(membership), _) => membership.connect(home).await?,
        (None, Some(path)) => socket::connect(&home.path().join(path)).await?,
        (None, None) => socket::connect(&home.uplink_socket()).await?,
    };
    let renew = async {
        let Some(membership) = &pin.membership else { return std::future::pending().await };
        // By the wall clock, which a suspended machine's timers do not follow.
        sleep(SECOND).await;
        while now() < membership.renew_ms {
            sleep(SECOND).await;
        }
        timeout(DEADLINE, membership.renew(home, channel.clone())).await?
    };
    let client = UplinkClient::new(channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    tokio::select! {
        ended = send_records(guard, &pin.id, client.clone()) => ended,
        ended = take_orders(guard, client) => ended,
        ended = renew => ended,
        () = changed(guard, &pin.membership) => Ok(()),
    }
}

async fn send_records(guard: &Guard, id: &str, mut client: UplinkClient<Channel>) -> Result<()> {
    // The first request goes out even with no records, to learn whether the analyzer still has the earlier ones.
    let mut is_first = true;
    loop {
        let (previous, entries) = block_in_place(|| guard.store.unsent())?;
        let last = entries.last().map(|entry| (entry.epoch, entry.sequence));
        if last.is_none() && !std::mem::take(&mut is_first) {
            // Gaps are recorded with no signal, so look again now and then.
            let _ = timeout(SECOND, guard.recorded.notified()).await;
            sleep(LINGER).await;
            continue;
        }
        let is_backlog =
            entries.len() > 256 || entries.iter().map(|entry| entry.record.len()).sum::<usize>() > 256 << 10;
        let request = IngestRequest { guard: id.to_owned(), entries, previous };
        let reply =
            timeout(DEADLINE, client.ingest(request)).await.map_err(|_| anyhow!("it did not answer"))??.into_inner();
        if reply.refused > 0 {
            tracing::warn!("the analyzer could not read {} records", reply.refused);
        }
        match (reply.resend_after, last) {
            (Some(sequence), _) => {
                tracing::warn!("the analyzer has lost the records after {sequence}, so they are sent again");
                guard.store.rewind(sequence)?;
            }
            (None, Some((epoch, sequence))) => guard.store.acknowledge(epoch, sequence)?,
            (None, None) => {}
        }
        if !is_backlog {
            sleep(LINGER).await;
        }
    }
}

async fn take_orders(guard: &Guard, mut client: UplinkClient<Channel>) -> Result<()> {
    let report =
        || anyhow::Ok(Holding { spooled: block_in_place(|| guard.store.spooled())?, ..orders::holding(guard)? });
    let (reports, holdings) = tokio::sync::mpsc::channel(64);
    let (mut reported, mut was_local) = (Instant::now(), guard.policies.active().is_local);
    reports.send(Holding { quarantines: Some(stored_quarantines(&guard.store)?.0), ..report()? }).await?;
    let mut stream = timeout(DEADLINE, client.follow(ReceiverStream::new(holdings))).await??.into_inner();
    guard.link.set_connected(true);
    lock(&guard.link.fault).clear();
    tracing::info!("linked to the analyzer");
    loop {
        let is_awaited = match timeout(SECOND, stream.message()).await {
            Ok(order) => orders::obey(guard, &order?.context("it closed the link")?).await?,
            Err(_) => false,
        };
        // A local policy file can appear at any time, and the analyzer must not displace it unawares.
        let is_local = guard.policies.active().is_local;
        if is_awaited || is_local != was_local || reported.elapsed() >= HEARTBEAT {
            (reported, was_local) = (Instant::now(), is_local);
            reports.send(report()?).await?;
        }
    }
}

/// Gives the analyzer a moment to take what is left in the spool. The rest goes after the next start.
pub async fn drain(guard: &Guard) {
    let emptied = async {
        while guard.link.is_connected() && block_in_place(|| guard.store.spooled()).is_ok_and(|left| left > 0) {
            sleep(LINGER).await;
        }
    };
    let _ = timeout(5 * SECOND, emptied).await;
}
