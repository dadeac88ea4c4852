//! The state of sessions and agents in memory. It is only a cache: a miss reloads from the journal,
//! so neither eviction nor a restart clears a restriction.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use callwarden_engine::{Change, Ledger, LedgerChange, Session};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::{Entry, Store, lock};

/// Fewer bytes of changes than this load too quickly to be worth a snapshot.
const SNAPSHOT_AFTER: usize = 256 << 10;
/// What a state takes in memory before it holds anything.
const EMPTY_BYTES: usize = 1_024;
/// Indexes and compiled schemas make a state about this much larger in memory than in the journal.
const EXPANSION: usize = 4;
const STRIPES: usize = 2_048;

/// A state that is the fold of its changes.
pub trait Folded: Default + Send + 'static {
    type Change: Serialize + DeserializeOwned;

    fn apply(&mut self, change: Self::Change);
    fn snapshot(&self) -> Self::Change;
}

impl Folded for Session {
    type Change = Change;

    fn apply(&mut self, change: Change) {
        Session::apply(self, change);
    }

    fn snapshot(&self) -> Change {
        Change::Restore(Box::new(self.clone()))
    }
}

impl Folded for Ledger {
    type Change = LedgerChange;

    fn apply(&mut self, change: LedgerChange) {
        Ledger::apply(self, change);
    }

    fn snapshot(&self) -> LedgerChange {
        LedgerChange::Restore(self.clone())
    }
}

#[derive(Default)]
pub struct Slot<T> {
    pub state: T,
    /// The caller that began the session.
    pub owner: Option<String>,
    /// The sizes of its first journal entry and of all of them.
    first_bytes: usize,
    bytes: usize,
    /// The size that the cache counts for it.
    weighed: usize,
    /// The store's, when it was loaded.
    generation: u64,
}

impl<T: Folded> Slot<T> {
    /// A snapshot is taken once the changes outweigh the last one, so its cost for each event stays constant.
    pub fn encode(&self, changes: &[T::Change]) -> Result<Entry> {
        let supersedes = self.bytes - self.first_bytes > SNAPSHOT_AFTER.max(self.first_bytes);
        let snapshot = supersedes.then(|| self.state.snapshot());
        let all: Vec<&T::Change> = snapshot.iter().chain(changes).collect();
        let mut changes = Vec::with_capacity(256);
        if !all.is_empty() {
            rmp_serde::encode::write(&mut changes, &all)?;
        }
        Ok(Entry { changes, supersedes, generation: self.generation })
    }

    /// Call it only after `entry` is staged.
    pub fn apply(&mut self, changes: Vec<T::Change>, entry: &Entry) {
        if entry.supersedes || self.bytes == 0 {
            (self.first_bytes, self.bytes) = (entry.changes.len(), 0);
        }
        self.bytes += entry.changes.len();
        changes.into_iter().for_each(|change| self.state.apply(change));
    }
}

/// A slot, and its weight when it was put in the cache.
type Cached<T> = (Arc<Mutex<Slot<T>>>, u32);

pub struct States<T> {
    cache: Cache<String, Cached<T>>,
    heaviest: u64,
}

impl<T: Folded> States<T> {
    /// There is room for `at_least` states, however large. One in use that did not fit would be reloaded at each event.
    pub fn new(capacity: u64, at_least: u64) -> Self {
        let cache = Cache::builder().max_capacity(capacity).weigher(|_, (_, weight): &Cached<T>| *weight);
        let cache = cache.eviction_policy(EvictionPolicy::lru()).time_to_idle(Duration::from_secs(600)).build();
        Self { cache, heaviest: capacity / at_least }
    }

    /// The caller holds the subject's stripe, so that there are never two live copies of it.
    pub fn with<R>(&self, store: &Store, subject: &str, work: impl FnOnce(&mut Slot<T>) -> R) -> Result<R> {
        let cached = self.cache.get(subject).map(|(slot, _)| slot);
        let cached = cached.filter(|slot| slot.lock().is_ok_and(|slot| slot.generation == store.generation()));
        let shared = cached.map_or_else(|| load(store, subject).map(|slot| Arc::new(Mutex::new(slot))), Ok)?;
        let mut slot = lock(&shared);
        let result = work(&mut slot);
        if slot.bytes + EMPTY_BYTES > slot.weighed * 3 / 2 {
            slot.weighed = slot.bytes + EMPTY_BYTES;
            let weight = self.heaviest.min((slot.weighed * EXPANSION) as u64);
            self.cache.insert(subject.to_owned(), (shared.clone(), weight.try_into().unwrap_or(u32::MAX)));
        }
        Ok(result)
    }

    pub fn forget(&self, subject: &str) {
        self.cache.invalidate(subject);
    }

    pub fn tidy(&self) {
        self.cache.run_pending_tasks();
    }
}

fn load<T: Folded>(store: &Store, subject: &str) -> Result<Slot<T>> {
    let generation = store.generation();
    let (owner, entries) = store.journal(subject)?;
    let mut slot = Slot { owner, generation, ..Slot::default() };
    for changes in entries {
        let (mut rest, mut decoded) = (changes.as_slice(), Vec::new());
        while !rest.is_empty() {
            decoded
                .extend(rmp_serde::from_read::<_, Vec<_>>(&mut rest).context("the session's stored state is damaged")?);
        }
        slot.apply(decoded, &Entry { changes, ..Entry::default() });
    }
    Ok(slot)
}

/// A fixed set of locks, one of which stands for each name.
pub struct Stripes<L> {
    locks: Box<[L; STRIPES]>,
    hasher: RandomState,
}

impl<L: Default> Default for Stripes<L> {
    fn default() -> Self {
        Self { locks: Box::new(std::array::from_fn(|_| L::default())), hasher: RandomState::new() }
    }
}

impl<L> Stripes<L> {
    #[expect(clippy::indexing_slicing, reason = "the remainder is below the array's length")]
    pub fn of(&self, name: &str) -> &L {
        &self.locks[self.hasher.hash_one(name) as usize % STRIPES]
    }
}
