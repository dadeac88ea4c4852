//! Which analyzer the guard answers to, and the key that its orders must be signed with.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use callwarden_proto::v1::order::Body;
use callwarden_proto::v1::{Holding, SignedOrder};
use callwarden_runtime::Home;
use callwarden_wire::{PolicyKey, Verified};
use prost::Message;

use super::membership::Membership;
use crate::Settings;
use crate::policies::Active;
use crate::store::{Store, lock};

#[derive(Clone, Default)]
pub struct Pin {
    /// The guard's id at that analyzer.
    pub id: String,
    /// `None` while there is no analyzer.
    pub key: Option<PolicyKey>,
    /// `None` for an analyzer on this machine.
    pub membership: Option<Membership>,
    /// The settings name a cluster to join.
    will_join: bool,
}

#[derive(Default)]
pub struct Link {
    pin: Mutex<Pin>,
    connected: AtomicBool,
    /// Why the link is down.
    pub fault: Mutex<String>,
    /// Why an order was refused, and its version.
    pub refusal: Mutex<(String, u64)>,
}

impl Link {
    /// Looks for an analyzer: the cluster that was joined, else the one in the settings, else one in the same home,
    /// whose key is pinned at first sight. Returns whether it is a new one, under which versions count anew.
    pub fn discover(&self, home: &Home, settings: &Settings, store: &Store) -> Result<bool> {
        ensure!(
            settings.analyzer.is_none() || settings.policy_key.is_some(),
            "`guard.analyzer` needs `guard.policy_key`"
        );
        let (membership, known) = (Membership::load(home)?, store.meta::<String>("analyzer")?);
        let first_key = match (&membership, &settings.policy_key) {
            (Some(membership), _) => Some(membership.policy_key.clone()),
            (None, Some(named)) => Some(named.clone()),
            (None, None) if known.is_none() && home.policy_key().exists() => {
                Some(std::fs::read_to_string(home.policy_key())?)
            }
            (None, None) => None,
        };
        let first_key = first_key.map(|key| key.parse::<PolicyKey>()).transpose()?;
        let id = membership.as_ref().map_or(&store.id, |membership| &membership.id).clone();
        let joined = membership.as_ref().map_or(0, |membership| membership.joined_ms);
        let new = first_key.map(|key| (format!("{key} {id} {joined}"), key));
        let new = new.filter(|(analyzer, _)| Some(analyzer) != known.as_ref());
        if let Some((analyzer, key)) = &new {
            // Joining the same cluster again, as after a certificate has expired, must not count its orders twice.
            let is_same = store.meta::<String>("policy_key")? == Some(key.to_string());
            store.write(|batch| {
                batch.set_meta("analyzer", analyzer)?;
                batch.set_meta("policy_key", key.to_string())?;
                batch.set_meta("policy_is_former", true)?;
                batch.set_meta("acknowledged_epoch", 0)?;
                if is_same { Ok(()) } else { batch.set_meta("order_version", 0) }
            })?;
            store.sync()?;
            tracing::info!("pinned the policy key {key}");
        }
        let key = store.meta::<String>("policy_key")?.map(|key| key.parse()).transpose()?;
        *lock(&self.pin) = Pin { id, key, membership, will_join: settings.join.is_some() };
        Ok(new.is_some())
    }

    pub fn pin(&self) -> Pin {
        lock(&self.pin).clone()
    }

    pub fn rotate(&self, store: &Store, key: PolicyKey) -> Result<()> {
        store.write(|batch| batch.set_meta("policy_key", key.to_string()))?;
        store.sync()?;
        tracing::info!("the policy key is now {key}");
        lock(&self.pin).key = Some(key);
        Ok(())
    }

    pub fn is_configured(&self) -> bool {
        let pin = lock(&self.pin);
        pin.key.is_some() || pin.will_join
    }

    pub fn is_connected(&self) -> bool {
        self.connected.load(Ordering::Relaxed)
    }

    pub fn set_connected(&self, connected: bool) {
        self.connected.store(connected, Ordering::Relaxed);
    }
}

/// Saves a policy with the key and the id that it was verified under, since both can change before the next one comes.
pub fn store_policy(store: &Store, holding: &Holding, order: &SignedOrder) -> Result<()> {
    store.write(|batch| {
        batch.set_meta("policy", order.encode_to_vec())?;
        batch.set_meta("policy_holding", Holding { policy_version: 0, ..holding.clone() }.encode_to_vec())?;
        batch.set_meta("policy_is_former", false)
    })?;
    store.sync()
}

/// The stored order is verified again, so that damage to it cannot change the policy. A former analyzer's policy
/// stays in force until the new one publishes, since falling back could loosen it.
pub fn stored_policy(store: &Store) -> Result<Option<Active>> {
    let Some(bytes) = store.meta::<Vec<u8>>("policy")? else { return Ok(None) };
    let load = || {
        let holding = Holding::decode(store.meta::<Vec<u8>>("policy_holding")?.unwrap_or_default().as_slice())?;
        let verified =
            holding.policy_key.parse::<PolicyKey>()?.verify(&SignedOrder::decode(bytes.as_slice())?, &holding)?;
        let Verified { body: Body::Policy(text), version, .. } = verified else { bail!("it is no policy") };
        let active = Active::published(&text, version)?;
        Ok(match store.meta("policy_is_former")? {
            Some(true) => Active { version: 0, is_local: true, source: "former analyzer's".to_owned(), ..active },
            _ => active,
        })
    };
    load().map(Some).context("the stored published policy is damaged")
}
