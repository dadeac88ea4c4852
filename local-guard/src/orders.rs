//! Orders from the analyzer: verify, compile, save with fsync, swap, acknowledge.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use callwarden_engine::Event;
use callwarden_proto::v1::order::Body;
use callwarden_proto::v1::{Holding, SignedOrder};
use callwarden_runtime::Home;
use callwarden_wire::{PolicyKey, Verified, restriction_from};
use prost::Message;
use tokio::task::block_in_place;

use crate::Settings;
use crate::guard::Guard;
use crate::policies::Active;
use crate::store::Store;

/// Where the analyzer is, and the key that its orders must be signed with.
pub struct Link {
    pub socket: PathBuf,
    key: OnceLock<PolicyKey>,
    /// The key of an analyzer in the same home, which is pinned at first sight.
    key_file: PathBuf,
    connected: AtomicBool,
}

impl Link {
    pub fn open(home: &Home, settings: &Settings, store: &Store) -> Result<Self> {
        ensure!(
            settings.analyzer.is_none() || settings.policy_key.is_some(),
            "`guard.analyzer` needs `guard.policy_key`"
        );
        let socket = settings.analyzer.as_ref().map_or_else(|| home.uplink_socket(), |path| home.path().join(path));
        let link =
            Self { socket, key: OnceLock::new(), key_file: home.policy_key(), connected: AtomicBool::new(false) };
        let pinned = store.meta::<String>("policy_key")?.map(|key| key.parse::<PolicyKey>()).transpose()?;
        let named = settings.policy_key.as_ref().map(|key| key.parse::<PolicyKey>()).transpose()?;
        match (named, pinned) {
            (Some(named), pinned) if Some(&named) != pinned.as_ref() => link.pin(store, named)?,
            (_, Some(pinned)) => drop(link.key.set(pinned)),
            (_, None) => link.discover(store)?,
        }
        Ok(link)
    }

    /// Versions count anew under a new key, and what the old one signed no longer holds.
    fn pin(&self, store: &Store, key: PolicyKey) -> Result<()> {
        store.write(|batch| {
            batch.set_meta("policy_key", key.to_string())?;
            batch.set_meta("policy", [0_u8; 0])?;
            batch.set_meta("restriction_version", 0)
        })?;
        store.sync()?;
        tracing::info!("pinned the policy key {key}");
        self.key.get_or_init(|| key);
        Ok(())
    }

    pub fn discover(&self, store: &Store) -> Result<()> {
        if self.is_configured() || !self.key_file.exists() {
            return Ok(());
        }
        let key =
            std::fs::read_to_string(&self.key_file)?.parse().with_context(|| self.key_file.display().to_string())?;
        self.pin(store, key)
    }

    pub fn is_configured(&self) -> bool {
        self.key.get().is_some()
    }

    pub fn is_connected(&self) -> bool {
        self.connected.load(Ordering::Relaxed)
    }

    /// Returns what it was before.
    pub fn set_connected(&self, connected: bool) -> bool {
        self.connected.swap(connected, Ordering::Relaxed)
    }

    fn verify(&self, order: &SignedOrder, holding: &Holding) -> Result<Verified> {
        Ok(self.key.get().context("no policy key is pinned")?.verify(order, holding)?)
    }

    /// The stored order is verified again, so that editing the database does not change the policy.
    pub fn stored_policy(&self, store: &Store) -> Result<Option<Active>> {
        let Some(bytes) = store.meta::<Vec<u8>>("policy")?.filter(|bytes| !bytes.is_empty()) else { return Ok(None) };
        let load = || match self.verify(
            &SignedOrder::decode(bytes.as_slice())?,
            &Holding { guard: store.id.clone(), ..Holding::default() },
        )? {
            Verified { body: Body::Policy(text), version, .. } => Active::published(&text, version),
            _ => bail!("it is no policy"),
        };
        load().map(Some).context("the stored published policy is damaged")
    }
}

pub fn holding(guard: &Guard) -> Result<Holding> {
    Ok(Holding {
        guard: guard.store.id.clone(),
        policy_version: guard.policies.active().version,
        restriction_version: guard.store.meta("restriction_version")?.unwrap_or(0),
        refusal: String::new(),
        has_local_policy: guard.policies.active().is_local,
    })
}

/// Returns the acknowledgement. An error means that the store failed, and that the order must come again.
pub async fn obey(guard: &Guard, order: &SignedOrder) -> Result<Holding> {
    let refuse = |error: anyhow::Error| {
        let refusal = format!("{error:#}");
        guard.policies.swap(Err(error));
        Ok(Holding { refusal, ..holding(guard)? })
    };
    let Verified { version, body, .. } = match guard.link.verify(order, &holding(guard)?) {
        Ok(verified) => verified,
        Err(error) => return refuse(error),
    };
    match body {
        Body::Policy(text) => {
            let active = match block_in_place(|| Active::published(&text, version)) {
                Ok(active) => active,
                Err(error) => return refuse(error),
            };
            block_in_place(|| {
                guard
                    .store
                    .write(|batch| batch.set_meta("policy", order.encode_to_vec()))
                    .and_then(|()| guard.store.sync())
            })?;
            guard.policies.swap(Ok(active));
        }
        Body::Containment(containment) => {
            let restriction = restriction_from(containment.restriction.unwrap_or_default());
            match guard.submit_to_family(&containment.session, &Event::Restriction(restriction)).await {
                Err(crate::guard::Fault::Invalid(fault)) => return refuse(anyhow::anyhow!(fault)),
                other => other?,
            }
            guard.store.write(|batch| batch.set_meta("restriction_version", version))?;
            tracing::debug!(session = ?containment.session, "restricted a session");
        }
    }
    holding(guard)
}
