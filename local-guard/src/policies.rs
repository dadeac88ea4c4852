//! The policy in force. A published one outranks the local file, which outranks the built-in one.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use arc_swap::ArcSwap;
use callwarden_engine::Policy;
use callwarden_proto::v1::Decision;

use crate::store::lock;

pub struct Active {
    pub policy: Policy,
    /// 0 unless it was published.
    pub version: u64,
    pub source: String,
    pub is_local: bool,
    pub since: Instant,
}

impl Active {
    pub fn published(text: &str, version: u64) -> Result<Self> {
        let policy = Policy::load(text).with_context(|| format!("policy version {version} does not load"))?;
        Ok(Self { policy, version, source: "published".to_owned(), is_local: false, since: Instant::now() })
    }

    /// The decision in protocol form, naming this policy.
    pub fn stamp(&self, decision: callwarden_engine::Decision) -> Decision {
        let policy_digest = self.policy.digest().to_owned();
        Decision { policy_version: self.version, policy_digest, ..callwarden_wire::decision_to(decision) }
    }
}

#[derive(Default)]
struct Watch {
    /// The file's bytes when they were last acted on, and when they were last seen.
    handled: Option<Vec<u8>>,
    seen: Option<Vec<u8>>,
    error: String,
}

pub struct Policies {
    active: ArcSwap<Active>,
    file: PathBuf,
    /// Also makes swaps take turns.
    watch: Mutex<Watch>,
}

impl Policies {
    /// A file that the operator named must exist. Starting on a looser policy than they meant is never right.
    pub fn open(file: PathBuf, is_named: bool, published: Option<Active>) -> Result<Self> {
        let bytes = match std::fs::read(&file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && !is_named => None,
            read => Some(read.with_context(|| format!("cannot read the policy {}", file.display()))?),
        };
        let active = match (published, &bytes) {
            (Some(published), _) => published,
            (None, Some(bytes)) => local(&file, bytes)?,
            (None, None) => Active {
                policy: Policy::load("")?,
                version: 0,
                source: "built-in".to_owned(),
                is_local: false,
                since: Instant::now(),
            },
        };
        if active.version > 0 && bytes.is_some() {
            tracing::warn!("{} is not in force: published policy version {} is", file.display(), active.version);
        }
        let watch = Mutex::new(Watch { handled: bytes.clone(), seen: bytes, error: String::new() });
        Ok(Self { active: ArcSwap::from_pointee(active), file, watch })
    }

    pub fn active(&self) -> Arc<Active> {
        self.active.load_full()
    }

    pub fn file(&self) -> &std::path::Path {
        &self.file
    }

    /// Why the newest policy is not in force. Empty if it is.
    pub fn error(&self) -> String {
        lock(&self.watch).error.clone()
    }

    pub fn swap(&self, next: Result<Active>) {
        self.swap_locked(&mut lock(&self.watch), next);
    }

    fn swap_locked(&self, watch: &mut Watch, next: Result<Active>) {
        watch.error.clear();
        match next {
            Ok(active) => {
                tracing::info!(
                    "policy {} ({}, version {}) is in force",
                    active.policy.digest(),
                    active.source,
                    active.version
                );
                self.active.store(Arc::new(active));
            }
            Err(error) => {
                watch.error = format!("{error:#}");
                tracing::warn!("keeping the last good policy: {}", watch.error);
            }
        }
    }

    /// Takes up a change of the file once two looks agree, so that a half-written file never takes effect.
    pub fn poll(&self) {
        let watch = &mut *lock(&self.watch);
        let bytes = std::fs::read(&self.file).ok();
        let is_steady = bytes == watch.seen;
        watch.seen = bytes;
        if !is_steady || watch.seen == watch.handled {
            return;
        }
        watch.handled.clone_from(&watch.seen);
        let (path, version) = (self.file.display(), self.active().version);
        let next = match &watch.seen {
            _ if version > 0 => {
                Err(anyhow!("{path} changed, but published version {version} is in force; use `policy publish`"))
            }
            Some(bytes) if bytes.trim_ascii().is_empty() => {
                Err(anyhow!("{path} is empty; write {{}} for the built-in policy"))
            }
            Some(bytes) => local(&self.file, bytes),
            None => Err(anyhow!("{path} is gone or cannot be read")),
        };
        self.swap_locked(watch, next);
    }
}

fn local(file: &std::path::Path, bytes: &[u8]) -> Result<Active> {
    let source = file.display().to_string();
    let text = callwarden_runtime::text_of(file, bytes.to_vec())?;
    Ok(Active {
        policy: Policy::load(&text).context(source.clone())?,
        version: 0,
        source,
        is_local: true,
        since: Instant::now(),
    })
}
