//! Orders from the analyzer: verify, compile, save with fsync, swap, acknowledge.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use callwarden_engine::{Event, LedgerChange, Quarantines};
use callwarden_proto::v1::order::Body;
use callwarden_proto::v1::{Holding, Order, SignedOrder, Spending};
use callwarden_runtime::telemetry::Span;
use callwarden_wire::{Verified, quarantines_from, restriction_from, usage_from};
use opentelemetry::trace::SpanBuilder;
use prost::Message;
use tokio::task::block_in_place;

use super::link::store_policy;
use crate::guard::{Fault, Guard};
use crate::policies::Active;
use crate::store::{Store, lock};

/// Without the size of the spool, which takes time to count.
pub fn holding(guard: &Guard) -> Result<Holding> {
    let (pin, active) = (guard.link.pin(), guard.policies.active());
    let (refusal, refused_version) = lock(&guard.link.refusal).clone();
    Ok(Holding {
        guard: pin.id,
        policy_version: active.version,
        order_version: guard.store.meta("order_version")?.unwrap_or(0),
        refusal,
        refused_version,
        has_local_policy: active.is_local,
        policy_key: pin.key.map(|key| key.to_string()).unwrap_or_default(),
        spooled: 0,
        shed: guard.store.meta("shed")?.unwrap_or(0),
        hostname: callwarden_runtime::hostname(),
        build: env!("CARGO_PKG_VERSION").to_owned(),
        quarantines: None,
    })
}

/// The last order with quarantines, and those in it.
pub fn stored_quarantines(store: &Store) -> Result<(SignedOrder, Quarantines)> {
    let signed = SignedOrder::decode(store.meta::<Vec<u8>>("quarantines")?.unwrap_or_default().as_slice())?;
    let list = match Order::decode(signed.order.as_slice())?.body {
        Some(Body::Quarantines(list)) => quarantines_from(&list),
        _ => Quarantines::default(),
    };
    Ok((signed, list))
}

/// Returns whether someone may be waiting for the acknowledgement. An error means that the store failed, and that the
/// order must come again.
pub async fn obey(guard: &Guard, order: &SignedOrder) -> Result<bool> {
    let refuse = |error: anyhow::Error| {
        let claimed = Order::decode(order.order.as_slice()).map_or(0, |order| order.version);
        *lock(&guard.link.refusal) = (format!("{error:#}"), claimed);
        guard.policies.swap(Err(error));
        Ok(true)
    };
    let held = holding(guard)?;
    let Verified { version, body, .. } = match guard.link.pin().key.context("no key is pinned")?.verify(order, &held) {
        Ok(verified) => verified,
        Err(error) => return refuse(error.into()),
    };
    let span = |name: &'static str| {
        let mut span = Span::start(&order.traceparent, || SpanBuilder::from_name(name));
        span.set("callwarden.guard.id", held.guard.clone());
        span
    };
    let is_awaited = !matches!(body, Body::Spending(_));
    let done = match body {
        Body::Policy(text) => {
            let mut span = span("apply policy");
            span.set("callwarden.policy.version", version.cast_signed());
            let active = match block_in_place(|| Active::published(&text, version)) {
                Ok(active) => active,
                Err(error) => return refuse(error),
            };
            block_in_place(|| store_policy(&guard.store, &held, order))?;
            guard.policies.swap(Ok(active));
            *lock(&guard.link.refusal) = Default::default();
            return Ok(true);
        }
        Body::NextKey(key) => return block_in_place(|| guard.link.rotate(&guard.store, key.parse()?)).map(|()| true),
        Body::Containment(containment) => {
            let _span = span("apply restriction");
            let restriction = restriction_from(containment.restriction.unwrap_or_default());
            guard.submit_to_family(&containment.session, &Event::Restriction(restriction), "").await
        }
        Body::Quarantines(list) => {
            guard.store.write(|batch| batch.set_meta("quarantines", order.encode_to_vec()))?;
            guard.quarantines.store(Arc::new(quarantines_from(&list)));
            Ok(block_in_place(|| guard.store.sync())?)
        }
        Body::Ruling(ruling) => guard.answer(ruling).await.map(drop),
        Body::RevokeGrant(approval) => guard.revoke(&approval).await.map(drop),
        Body::Lift(session) => guard.submit_to_family(&session, &Event::Lift, "the analyzer").await,
        Body::Erase(session) => guard.erase(&session).await,
        Body::Spending(spending) => Ok(block_in_place(|| count(guard, &held.guard, version, spending))?),
    };
    match done {
        Err(Fault::Failed(error)) => return Err(error),
        // It came too late, as an answer can.
        Err(fault) => tracing::info!("an order had no effect: {fault}"),
        Ok(()) => {}
    }
    guard.store.write(|batch| batch.set_meta("order_version", version)).map(|()| is_awaited)
}

fn count(guard: &Guard, own_id: &str, version: u64, spending: Spending) -> Result<()> {
    let mut agents = BTreeMap::<String, Vec<_>>::new();
    for usage in
        spending.usages.into_iter().filter(|usage| usage.guard != own_id && usage.subject.starts_with("agent:"))
    {
        agents.entry(usage.subject.clone()).or_default().push(usage_from(usage));
    }
    agents
        .into_iter()
        .try_for_each(|(subject, usages)| guard.change_agent(&subject, LedgerChange::UsedElsewhere(version, usages)))
}
