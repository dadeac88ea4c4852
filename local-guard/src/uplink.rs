//! Keeps the link to the analyzer: records go up, orders come down. No decision waits for it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use backon::{BackoffBuilder, ExponentialBuilder};
use callwarden_proto::MAX_MESSAGE_BYTES;
use callwarden_proto::v1::IngestRequest;
use callwarden_proto::v1::uplink_client::UplinkClient;
use callwarden_runtime::socket;
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::Channel;

use crate::guard::Guard;
use crate::orders;

/// Records that come within this time of each other share a batch.
const LINGER: Duration = Duration::from_millis(25);
const DEADLINE: Duration = Duration::from_secs(60);

pub async fn run(guard: Arc<Guard>) {
    let backoff =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_max_delay(Duration::from_secs(1));
    let backoff = backoff.with_jitter().without_max_times();
    let (mut delays, mut last_error) = (backoff.build(), String::new());
    loop {
        let ended = match guard.link.discover(&guard.store) {
            Ok(()) if !guard.link.is_configured() => None,
            Ok(()) => converse(&guard).await.err(),
            Err(error) => Some(error),
        };
        let was_connected = guard.link.set_connected(false);
        if let Some(error) = ended.map(|error| format!("{error:#}")) {
            if error != last_error {
                tracing::warn!("the analyzer is out of reach, so records wait in the spool: {error}");
                if was_connected {
                    delays = backoff.build();
                }
            }
            last_error = error;
        }
        sleep(delays.next().unwrap_or(DEADLINE)).await;
    }
}

async fn converse(guard: &Guard) -> Result<Infallible> {
    let client =
        UplinkClient::new(socket::connect(&guard.link.socket).await?).max_decoding_message_size(MAX_MESSAGE_BYTES);
    tokio::select! {
        ended = send_records(guard, client.clone()) => ended,
        ended = take_orders(guard, client) => ended,
    }
}

async fn send_records(guard: &Guard, mut client: UplinkClient<Channel>) -> Result<Infallible> {
    loop {
        let entries = block_in_place(|| guard.store.unsent())?;
        let Some(last) = entries.last().map(|entry| entry.sequence) else {
            // Gaps are recorded with no signal, so look again now and then.
            let _ = timeout(Duration::from_secs(1), guard.recorded.notified()).await;
            sleep(LINGER).await;
            continue;
        };
        let is_backlog = entries.len() > 256;
        let reply = timeout(DEADLINE, client.ingest(IngestRequest { guard: guard.store.id.clone(), entries }))
            .await??
            .into_inner();
        if reply.refused > 0 {
            tracing::warn!("the analyzer could not read {} records", reply.refused);
        }
        guard.store.acknowledge(last)?;
        if !is_backlog {
            sleep(LINGER).await;
        }
    }
}

async fn take_orders(guard: &Guard, mut client: UplinkClient<Channel>) -> Result<Infallible> {
    let (acknowledge, holdings) = tokio::sync::mpsc::channel(64);
    let first = orders::holding(guard)?;
    let mut was_local = first.has_local_policy;
    acknowledge.send(first).await?;
    let mut stream = timeout(DEADLINE, client.follow(ReceiverStream::new(holdings))).await??.into_inner();
    guard.link.set_connected(true);
    tracing::info!("linked to the analyzer at {}", guard.link.socket.display());
    loop {
        // A local policy file can appear at any time, and the analyzer must not displace it unawares.
        let holding = match timeout(Duration::from_secs(1), stream.message()).await {
            Ok(order) => orders::obey(guard, &order?.context("it closed the link")?).await?,
            Err(_) if guard.policies.active().is_local == was_local => continue,
            Err(_) => orders::holding(guard)?,
        };
        was_local = holding.has_local_policy;
        acknowledge.send(holding).await?;
    }
}
