//! Versions of the policy: publishing, the canary, promotion and rollback.

use std::time::Duration;

use anyhow::Result;
use callwarden_engine::Policy;
use callwarden_proto::v1::{Holding, Publication, Version};
use callwarden_runtime::now;
use tokio::sync::MutexGuard;

use super::proposals::compose;
use crate::store::{Release, Stage, State};
use crate::{Analyzer, refusal};

/// How long a publication waits for connected guards to acknowledge it.
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(10);
/// Fewer denials and rejections than this are no jump, whatever their share.
const REFUSALS: u64 = 5;

/// Shows that the caller holds the analyzer's publishing lock.
type Turn<'a> = MutexGuard<'a, ()>;

impl Analyzer {
    /// Proposals that are in force stay so.
    pub(crate) async fn publish(
        &self,
        source: &str,
        author: &str,
        reason: &str,
        canary_percent: u32,
    ) -> Result<Publication> {
        if canary_percent > 0 && self.would_displace_local_policy().await? {
            return Err(refusal(
                "a guard runs a local policy, to which a canary could not roll back; publish that policy first",
            ));
        }
        if source.trim().is_empty() {
            return Err(refusal("the policy is empty; for the built-in one, use `policy rollback 0`"));
        }
        let turn = self.publishing.lock().await;
        if let Some(tried) = self.store.proposals().await?.iter().find(|proposal| proposal.state == State::Canary) {
            return Err(refusal(format!(
                "proposal {} is on a canary, and this would drop it; first use `policy promote` or `proposals reject`",
                tried.id
            )));
        }
        self.release(&turn, self.with_proposals(source, None).await?, author, reason, canary_percent).await?;
        drop(turn);
        self.acknowledgements().await
    }

    /// Version 0 is the built-in policy. A proposal that a person has rejected since does not come back.
    pub(crate) async fn roll_back(&self, version: u64, author: &str, reason: &str) -> Result<Publication> {
        let earlier = if version == 0 { Some(Release::default()) } else { self.store.releases(version).await?.pop() };
        let earlier = earlier.ok_or_else(|| refusal(format!("there is no version {version}")))?;
        let reason = format!("Roll back to version {version}. {reason}");
        let turn = self.publishing.lock().await;
        let mut kept = self.store.proposals().await?;
        kept.retain(|proposal| proposal.is_in(&earlier.source) && proposal.state != State::Rejected);
        self.release(&turn, compose(&earlier.source, kept.iter()), author, reason.trim_end(), 0).await?;
        drop(turn);
        self.acknowledgements().await
    }

    pub(crate) async fn promote(&self) -> Result<Publication> {
        let turn = self.publishing.lock().await;
        if self.orders.latest().canary.is_none() {
            return Err(refusal("no version is on a canary"));
        }
        self.store.promote().await?;
        self.announce(&turn).await?;
        drop(turn);
        self.acknowledgements().await
    }

    pub(super) async fn release(
        &self,
        turn: &Turn<'_>,
        source: String,
        author: &str,
        reason: &str,
        canary_percent: u32,
    ) -> Result<()> {
        tokio::task::block_in_place(|| Policy::load(&source)).map_err(refusal)?;
        let mut guards: Vec<String> = self.store.holdings().await?.into_iter().map(|holding| holding.guard).collect();
        // Those that are connected come first, in an order that differs from one release to the next.
        let (connected, time) = (self.orders.connected.borrow().clone(), now());
        guards.sort_by_cached_key(|guard| {
            (!connected.contains_key(guard), *blake3::hash(format!("{time}{guard}").as_bytes()).as_bytes())
        });
        guards.truncate((guards.len() * canary_percent.min(100) as usize).div_ceil(100));
        let stage = if guards.is_empty() { Stage::Stable } else { Stage::Canary };
        let release = Release {
            version: 0,
            stage,
            published_ms: time,
            author: author.to_owned(),
            reason: reason.to_owned(),
            canary: guards,
            source,
        };
        let version = self.store.add_release(&release).await?;
        tracing::info!("published policy version {version} as {stage}");
        self.announce(turn).await
    }

    /// Tells the guards, and sets each proposal's state by the text that is now out.
    async fn announce(&self, _: &Turn<'_>) -> Result<()> {
        self.orders.announce_policy(&self.store).await?;
        let published = self.orders.latest();
        for proposal in self.store.proposals().await? {
            let state = match proposal.state {
                State::Expired => continue,
                _ if proposal.is_in(&published.stable.source) => State::Live,
                _ if published.canary.as_ref().is_some_and(|canary| proposal.is_in(&canary.source)) => State::Canary,
                State::Live | State::Canary => State::RolledBack,
                other => other,
            };
            if state != proposal.state {
                self.store.set_state(&proposal, state).await?;
            }
        }
        Ok(())
    }

    async fn acknowledgements(&self) -> Result<Publication> {
        let published = self.orders.latest();
        let version = published.canary.as_ref().unwrap_or(&published.stable).version;
        let is_meant = |guard: &Holding| published.meant_for(&guard.guard).0.version == version;
        let has_answered =
            |guard: &Holding| !is_meant(guard) || guard.policy_version >= version || !guard.refusal.is_empty();
        let mut connected = self.orders.connected.subscribe();
        let _ = tokio::time::timeout(ACKNOWLEDGEMENT, connected.wait_for(|guards| guards.values().all(has_answered)))
            .await
            .map(drop);
        let guards = self.store.holdings().await?.into_iter().filter(is_meant).collect();
        Ok(Publication { version, guards, is_canary: published.canary.is_some() })
    }

    /// Rolls the canary back if a guard refuses it or if denials and rejections jump, and promotes it once it has held up.
    pub(crate) async fn watch_canary(&self) -> Result<()> {
        let turn = self.publishing.lock().await;
        let (published, settings) = (self.orders.latest(), &self.settings.rollout);
        let Some(canary) = &published.canary else { return Ok(()) };
        let share = |(calls, refused): (u64, u64)| refused as f64 / calls.max(1) as f64;
        let (usual, (calls, refused)) =
            (share(self.store.outcomes(published.stable.version).await?), self.store.outcomes(canary.version).await?);
        let refuses = |guard: &String| {
            self.orders
                .connected
                .borrow()
                .get(guard)
                .is_some_and(|held| held.policy_version < canary.version && !held.refusal.is_empty())
        };
        let fault = if canary.canary.iter().any(refuses) {
            Some("a guard refused it".to_owned())
        } else {
            let jumped = refused >= REFUSALS && share((calls, refused)) > usual + settings.jump;
            jumped.then(|| {
                format!("{refused} of {calls} calls were denied or rejected, against {:.1}% before", 100.0 * usual)
            })
        };
        if let Some(fault) = fault {
            let reason = format!("Roll back the canary of version {}: {fault}.", canary.version);
            tracing::warn!("{reason}");
            return self.release(&turn, published.stable.source.clone(), "automatic rollback", &reason, 0).await;
        }
        if calls >= settings.canary_calls
            && u128::from(now().saturating_sub(canary.published_ms)) >= settings.canary_for.as_millis()
        {
            self.store.promote().await?;
            self.announce(&turn).await?;
        }
        Ok(())
    }

    pub(crate) async fn versions(&self, wanted: u64) -> Result<Vec<Version>> {
        let mut versions = Vec::new();
        for Release { version, stage, published_ms, author, reason, source, .. } in self.store.releases(wanted).await? {
            let ((calls, refused), mut diff) = (self.store.outcomes(version).await?, String::new());
            if wanted > 0 {
                let before = self.store.latest_release(Stage::Stable, version).await?.unwrap_or_default();
                let lines =
                    similar::TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&before.source, &source);
                diff = lines
                    .unified_diff()
                    .header(&format!("version {}", before.version), &format!("version {version}"))
                    .to_string();
            }
            versions.push(Version {
                version,
                state: stage.to_string(),
                author,
                reason,
                published_ms,
                calls,
                refused,
                policy: source,
                diff,
            });
        }
        if versions.is_empty() && wanted > 0 {
            Err(refusal(format!("there is no version {wanted}")))
        } else {
            Ok(versions)
        }
    }
}
