//! The service for guards: records in, orders out.

use std::sync::Arc;

use anyhow::Result;
use callwarden_engine::limits;
use callwarden_proto::v1::{Holding, IngestRequest, IngestResponse, SignedOrder, uplink_server};
use callwarden_runtime::now;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::failed;
use crate::Analyzer;

pub(super) struct Guards {
    pub analyzer: Arc<Analyzer>,
    pub stop: CancellationToken,
}

type Outbox = mpsc::Sender<Result<SignedOrder, Status>>;

fn check_id(guard: &str) -> Result<(), Status> {
    if guard.is_empty() || guard.len() > limits::NAME_BYTES || guard == callwarden_wire::ALL_GUARDS {
        return Err(Status::invalid_argument("the request needs the guard's id"));
    }
    Ok(())
}

#[tonic::async_trait]
impl uplink_server::Uplink for Guards {
    type FollowStream = ReceiverStream<Result<SignedOrder, Status>>;

    async fn ingest(&self, request: Request<IngestRequest>) -> Result<Response<IngestResponse>, Status> {
        let IngestRequest { guard, entries } = request.into_inner();
        check_id(&guard)?;
        let stored =
            self.analyzer.store.ingest(&guard, entries, now(), self.analyzer.settings.settle).await.map_err(failed)?;
        self.analyzer.queued.notify_waiters();
        Ok(stored.into())
    }

    async fn follow(&self, request: Request<Streaming<Holding>>) -> Result<Response<Self::FollowStream>, Status> {
        let mut reports = request.into_inner();
        let first = reports.message().await?.unwrap_or_default();
        check_id(&first.guard)?;
        let (analyzer, stop) = (self.analyzer.clone(), self.stop.clone());
        note(&analyzer, first.clone()).await.map_err(failed)?;
        let (outbox, orders) = mpsc::channel(16);
        tokio::spawn(async move {
            let guard = first.guard.clone();
            // Two loops, so that neither side can block the other by filling its window.
            let ended = tokio::select! {
                ended = send_orders(&analyzer, first, &outbox) => ended,
                ended = take_reports(&analyzer, &guard, reports) => ended,
                () = stop.cancelled() => Ok(()),
            };
            analyzer.orders.connected.send_modify(|connected| drop(connected.remove(&guard)));
            if let Err(error) = ended {
                let _ = outbox.try_send(Err(failed(error)));
            }
        });
        Ok(ReceiverStream::new(orders).into())
    }
}

async fn send_orders(analyzer: &Analyzer, mut sent: Holding, outbox: &Outbox) -> Result<()> {
    let (mut published, mut restricted) =
        (analyzer.orders.published.subscribe(), analyzer.orders.restricted.subscribe());
    loop {
        for order in analyzer.orders.newer_than(&analyzer.store, &mut sent).await? {
            if outbox.send(Ok(order)).await.is_err() {
                return Ok(());
            }
        }
        // An error means that signals were missed, and one may have been for this guard.
        let own_restriction = async { while restricted.recv().await.is_ok_and(|guard| *guard != sent.guard) {} };
        tokio::select! {
            _ = published.changed() => {}
            () = own_restriction => {}
        }
    }
}

async fn take_reports(analyzer: &Analyzer, guard: &str, mut reports: Streaming<Holding>) -> Result<()> {
    while let Ok(Some(report)) = reports.message().await {
        note(analyzer, Holding { guard: guard.to_owned(), ..report }).await?;
    }
    Ok(())
}

async fn note(analyzer: &Analyzer, holding: Holding) -> Result<()> {
    if !holding.refusal.is_empty() {
        tracing::warn!(guard = ?holding.guard, refusal = ?holding.refusal, "a guard refused an order");
    }
    analyzer.store.note_holding(&holding, now()).await?;
    analyzer.orders.connected.send_modify(|connected| drop(connected.insert(holding.guard.clone(), holding)));
    Ok(())
}
