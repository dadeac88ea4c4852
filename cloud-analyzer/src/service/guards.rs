//! The service for guards: records in, orders out.

use std::sync::Arc;

use callwarden_engine::limits;
use callwarden_proto::v1::{Holding, IngestRequest, IngestResponse, SignedOrder, uplink_server};
use callwarden_runtime::{now, random_hex};
use callwarden_wire::ALL_GUARDS;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Status, Streaming};

use super::gate::{Certified, REVOKED};
use super::{Reply, failed};
use crate::Analyzer;
use crate::store::{Group, Report, StoredOrder};

const UNKNOWN_KEY: &str =
    "it has pinned a policy key that this analyzer does not have; it must join again, or be given `guard.policy_key`";

pub(super) struct Guards {
    pub analyzer: Arc<Analyzer>,
    pub stop: CancellationToken,
}

type Outbox = mpsc::Sender<Result<SignedOrder, Status>>;

impl Guards {
    fn check_id(&self, certified: Option<&Certified>, guard: &str) -> Result<(), Status> {
        if guard.is_empty() || guard.len() > limits::NAME_BYTES || guard == ALL_GUARDS || guard.contains(['\0', '/']) {
            return Err(Status::invalid_argument("the request needs the guard's id"));
        }
        match certified {
            Some(Certified(id)) if id != guard => Err(Status::permission_denied("a guard can speak only for itself")),
            _ if self.analyzer.latest().revoked.contains(guard) => Err(Status::permission_denied(REVOKED)),
            _ => Ok(()),
        }
    }
}

#[tonic::async_trait]
impl uplink_server::Uplink for Guards {
    type FollowStream = ReceiverStream<Result<SignedOrder, Status>>;

    async fn ingest(&self, request: Request<IngestRequest>) -> Reply<IngestResponse> {
        self.check_id(request.extensions().get(), &request.get_ref().guard)?;
        let bytes = request.get_ref().entries.iter().map(|entry| 64 + entry.record.len()).sum();
        Ok(self.analyzer.batches.submit(request.into_inner(), bytes).await.map_err(failed)?.into())
    }

    async fn follow(&self, request: Request<Streaming<Holding>>) -> Reply<Self::FollowStream> {
        let (_, extensions, mut reports) = request.into_parts();
        let mut first = reports.message().await?.unwrap_or_default();
        self.check_id(extensions.get(), &first.guard)?;
        let (analyzer, stop) = (self.analyzer.clone(), self.stop.clone());
        analyzer.recover_quarantines(&first.quarantines.take().unwrap_or_default()).await.map_err(failed)?;
        let mut last =
            Report { holding: Holding::default(), link: random_hex::<8>().map_err(failed)?, is_online: true };
        note(&analyzer, &mut last, first.clone()).await?;
        let (outbox, orders) = mpsc::channel(4);
        tokio::spawn(async move {
            // Two loops, so that neither side can block the other by filling its window.
            let ended = tokio::select! {
                ended = send_orders(&analyzer, first, &outbox) => ended,
                ended = take_reports(&analyzer, &mut last, reports) => ended,
                () = stop.cancelled() => Ok(()),
            };
            if let Err(status) = ended {
                let _ = outbox.try_send(Err(status));
            }
            // If this is lost, the guard counts as offline once it has missed its heartbeats.
            let _ = analyzer.reports.submit(Report { is_online: false, ..last }, 0).await;
        });
        Ok(ReceiverStream::new(orders).into())
    }
}

/// Follows the feed, and reads the store only at first and after missing some of it.
async fn send_orders(analyzer: &Analyzer, mut sent: Holding, outbox: &Outbox) -> Result<(), Status> {
    let (mut changes, mut feed) = (analyzer.feed.published.subscribe(), analyzer.feed.orders.subscribe());
    let (mut labels, mut is_behind, mut stored) = (Group::new(), true, Arc::<[StoredOrder]>::from([]));
    loop {
        if is_behind {
            labels = analyzer.store.labels(&sent.guard).await.map_err(failed)?;
            stored = analyzer.store.orders_for(&sent.guard, sent.order_version, now()).await.map_err(failed)?.into();
            is_behind = !stored.is_empty();
        }
        let published = changes.borrow_and_update().clone();
        if published.revoked.contains(&sent.guard) {
            return Err(Status::permission_denied(REVOKED));
        }
        let Some(mut orders) = published.newer_than(&mut sent, &labels) else {
            let _ = changes.changed().await;
            is_behind = true;
            continue;
        };
        for order in stored.iter().filter(|order| [&sent.guard, ALL_GUARDS].contains(&&*order.guard)) {
            if order.version > sent.order_version {
                sent.order_version = order.version;
                is_behind |= order.body.is_none();
                let signed = order.body.clone().map(|body| published.signer.sign(&order.guard, order.version, body));
                orders.extend(signed.map(|signed| SignedOrder { traceparent: order.traceparent.clone(), ..signed }));
            }
        }
        for order in orders {
            outbox.send(Ok(order)).await.map_err(|_| Status::cancelled("the guard has left"))?;
        }
        if !is_behind {
            tokio::select! {
                _ = changes.changed() => {}
                next = feed.recv() => match next {
                    Ok(next) => stored = next,
                    Err(_) => is_behind = true,
                }
            }
        }
    }
}

async fn take_reports(analyzer: &Analyzer, last: &mut Report, mut reports: Streaming<Holding>) -> Result<(), Status> {
    while let Ok(Some(report)) = reports.message().await {
        note(analyzer, last, Holding { guard: last.holding.guard.clone(), ..report }).await?;
    }
    Ok(())
}

async fn note(analyzer: &Analyzer, last: &mut Report, mut holding: Holding) -> Result<(), Status> {
    // Another replica may have sent the guard a new key a moment ago.
    if analyzer.latest().keys_after(&holding.policy_key).is_none()
        && analyzer.refresh().await.map_err(failed)?.keys_after(&holding.policy_key).is_none()
    {
        (holding.refusal, holding.refused_version) = (UNKNOWN_KEY.to_owned(), u64::MAX);
    }
    if !holding.refusal.is_empty() && holding.refusal != last.holding.refusal {
        tracing::warn!(guard = ?holding.guard, refusal = ?holding.refusal, "a guard refuses orders");
    }
    last.holding = holding;
    analyzer.reports.submit(last.clone(), 0).await.map_err(failed)
}
