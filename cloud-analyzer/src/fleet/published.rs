//! What the store says that guards should hold and who is trusted, as one replica last read it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use callwarden_engine::Policy;
use callwarden_proto::v1::order::Body;
use callwarden_proto::v1::{Holding, SignedOrder, Token};
use callwarden_runtime::now;
use callwarden_wire::{ALL_GUARDS, Signer};

use crate::keys::Keys;
use crate::refusal;
use crate::store::{Group, Release, Stage, Store, StoredKey};

const LABELS: usize = 32;

/// A group's stable release.
pub struct Track {
    pub release: Release,
    /// Judges replay the group's sessions under it.
    pub policy: Policy,
}

pub struct Published {
    pub revision: u64,
    /// For every guard that no group claims. Version 0 is the built-in policy, which is never sent.
    pub stable: Arc<Track>,
    /// The one with the most labels first, and then in the labels' alphabetical order.
    pub groups: Vec<Arc<Track>>,
    pub canary: Option<Release>,
    /// The policy keys, oldest first.
    pub keys: Vec<StoredKey>,
    pub signer: Signer,
    pub revoked: HashSet<String>,
    /// By their hashes.
    pub tokens: HashMap<String, Token>,
    signed: OnceLock<SignedOrder>,
}

pub fn includes(labels: &Group, group: &Group) -> bool {
    group.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// In lower case, and without those whose value is empty.
pub fn checked_labels(labels: Group) -> Result<Group> {
    let plain = |text: String| text.trim().to_lowercase();
    let labels: Group = labels
        .into_iter()
        .map(|(key, value)| (plain(key), plain(value)))
        .filter(|(_, value)| !value.is_empty())
        .collect();
    let is_name = |text: &&String| {
        (1..=63).contains(&text.len()) && text.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c))
    };
    let odd = labels.iter().flat_map(<[&String; 2]>::from).find(|text| !is_name(text)).cloned();
    match odd {
        Some(text) => Err(refusal(format!("`{text}`: a label's name and value have 1 to 63 letters, digits and ._-/"))),
        None if labels.len() > LABELS => Err(refusal(format!("there may be {LABELS} labels at most"))),
        None => Ok(labels),
    }
}

impl Published {
    pub fn newest_version(&self) -> u64 {
        let releases = self.groups.iter().chain([&self.stable]).map(|track| &track.release).chain(&self.canary);
        releases.map(|release| release.version).max().unwrap_or(0)
    }

    /// Reads the revision first, so that a change made meanwhile leads to another load.
    pub async fn load(store: &Store, keys: &Keys, before: Option<&Self>) -> Result<Self> {
        let revision = store.revisions().await?.fleet;
        let (mut canary, mut groups): (Vec<_>, Vec<_>) =
            store.current_releases().await?.into_iter().partition(|release| release.stage == Stage::Canary);
        groups.extend(groups.iter().all(|release| !release.group.is_empty()).then(Release::default));
        groups.sort_by_key(|release| (Reverse(release.group.len()), release.group.clone()));
        let track = |release: Release| {
            let mut known = before.into_iter().flat_map(|before| before.groups.iter().chain([&before.stable]));
            if let Some(known) = known.find(|known| known.release.version == release.version) {
                return Ok(known.clone());
            }
            let policy = tokio::task::block_in_place(|| Policy::load(&release.source));
            let policy =
                policy.with_context(|| format!("published policy version {} does not load", release.version))?;
            Ok(Arc::new(Track { release, policy }))
        };
        let mut groups = groups.into_iter().map(track).collect::<Result<Vec<_>>>()?;
        let policy_keys: Vec<_> = store.keys().await?.into_iter().skip(1).collect();
        Ok(Self {
            revision,
            stable: groups.pop().context("there is no stable policy")?,
            groups,
            canary: canary.pop(),
            signer: keys.signer(policy_keys.last().context("there is no policy key")?),
            keys: policy_keys,
            revoked: store.revoked_guards().await?,
            tokens: store.tokens(now()).await?.into_iter().collect(),
            signed: OnceLock::new(),
        })
    }

    /// That of a guard with these labels.
    pub fn track(&self, labels: &Group) -> &Arc<Track> {
        self.groups.iter().find(|track| includes(labels, &track.release.group)).unwrap_or(&self.stable)
    }

    /// The group that a guard would be in, if `group` had a policy too.
    pub fn group_with<'a>(&'a self, labels: &Group, group: &'a Group) -> &'a Group {
        let known = &self.track(labels).release.group;
        let outranks = includes(labels, group) && (Reverse(group.len()), group) < (Reverse(known.len()), known);
        if outranks { group } else { known }
    }

    pub fn meant_for(&self, guard: &str, labels: &Group) -> &Release {
        let stable = &self.track(labels).release;
        let is_chosen = |canary: &&Release| canary.group == stable.group && canary.canary.iter().any(|id| id == guard);
        self.canary.as_ref().filter(is_chosen).unwrap_or(stable)
    }

    /// The keys that came after this one. `None` if it never was this cluster's.
    pub fn keys_after(&self, key: &str) -> Option<&[StoredKey]> {
        self.keys.get(self.keys.iter().position(|known| known.public_key == key)? + 1..)
    }

    /// The keys and the policy that a guard lacks, which `sent` is moved past. `None` if it would refuse any order.
    pub fn newer_than(&self, sent: &mut Holding, labels: &Group) -> Option<Vec<SignedOrder>> {
        let mut orders = Vec::new();
        for key in self.keys_after(&sent.policy_key)? {
            orders.push(key.succession.clone());
            sent.policy_key.clone_from(&key.public_key);
        }
        let release = self.meant_for(&sent.guard, labels);
        if release.version > sent.policy_version {
            let sign = |audience| SignedOrder {
                traceparent: release.traceparent.clone(),
                ..self.signer.sign(audience, release.version, Body::Policy(release.source.clone()))
            };
            let is_for_all = release.version == self.stable.release.version;
            orders.push(if is_for_all {
                self.signed.get_or_init(|| sign(ALL_GUARDS)).clone()
            } else {
                sign(&sent.guard)
            });
            sent.policy_version = release.version;
        }
        Some(orders)
    }
}
