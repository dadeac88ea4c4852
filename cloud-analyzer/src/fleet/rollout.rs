//! Versions of the policy: publishing, groups, promotion and rollback.

use std::time::Duration;

use anyhow::Result;
use callwarden_engine::Policy;
use callwarden_proto::v1::{Publication, PublishPolicyRequest, Version};
use callwarden_runtime::now;
use callwarden_runtime::telemetry::Span;
use opentelemetry::trace::SpanBuilder;

use super::control::patiently;
use super::proposals::{compose, own_text};
use super::{Published, checked_labels};
use crate::store::{Group, Release, Stage, State, StoredGuard, Turn};
use crate::{Analyzer, refusal};

const AUTOMATIC: &str = "the analyzer";

pub(super) fn canary_in_the_way(canary: &Release) -> anyhow::Error {
    refusal(format!(
        "version {} is on a canary; wait for it, or use `policy promote` or `policy rollback`",
        canary.version
    ))
}

impl Release {
    pub(super) fn draft(group: &Group, source: String, author: &str, reason: &str) -> Self {
        Self { group: group.clone(), source, author: author.to_owned(), reason: reason.to_owned(), ..Self::default() }
    }
}

impl Analyzer {
    /// Proposals that are in force stay so.
    pub(crate) async fn publish(&self, request: PublishPolicyRequest, author: &str) -> Result<Publication> {
        let PublishPolicyRequest { policy, reason, canary_percent, group, seen_version } = request;
        if policy.trim().is_empty() {
            return Err(refusal("the policy is empty; for the built-in one, use `policy rollback 0`"));
        }
        let (group, (turn, published)) = (checked_labels(group)?, self.publishing().await?);
        if canary_percent > 0 && group.is_empty() && self.would_displace_local_policy().await? {
            return Err(refusal(
                "a guard runs a local policy, to which a canary could not roll back; publish that policy first",
            ));
        }
        if canary_percent > 0 && published.track(&group).release.group != group {
            return Err(refusal(
                "this group has no policy to which a canary could roll back; publish one without a canary first",
            ));
        }
        if let Some(tried) = self.store.proposals().await?.iter().find(|proposal| proposal.state == State::Canary) {
            return Err(refusal(format!(
                "proposal {} is on a canary, and this would drop it; first use `policy promote` or `proposals reject`",
                tried.id
            )));
        }
        if let Some(seen) = seen_version {
            self.check_unchanged(&published, &group, seen).await?;
        }
        let draft = Release::draft(&group, self.with_proposals(&policy, None).await?, author, &reason);
        let version = self.release(&turn, draft, canary_percent).await?;
        self.conclude(turn, version).await
    }

    async fn check_unchanged(&self, published: &Published, group: &Group, seen: u64) -> Result<()> {
        let canary = published.canary.as_ref().filter(|canary| canary.group == *group);
        let Release { version, author, source, group, .. } = canary.unwrap_or(&published.track(group).release);
        let known = self.store.release_before(group, seen.saturating_add(1)).await?.unwrap_or_default();
        if *version <= seen || own_text(source) == own_text(&known.source) {
            return Ok(());
        }
        Err(refusal(format!("{author} has published version {version} since you began, and this would undo it")))
    }

    /// Version 0 is the built-in policy. A proposal that a person has rejected since does not come back.
    pub(crate) async fn roll_back(&self, version: u64, author: &str, reason: &str) -> Result<Publication> {
        let earlier = if version == 0 { Some(Release::default()) } else { self.store.releases(version).await?.pop() };
        let earlier = earlier.filter(|earlier| earlier.stage != Stage::Retired);
        let earlier = earlier.ok_or_else(|| refusal(format!("there is no version {version} to roll back to")))?;
        let reason = format!("Roll back to version {version}. {reason}");
        let (turn, _) = self.publishing().await?;
        let mut kept = self.store.proposals().await?;
        kept.retain(|proposal| proposal.is_in(&earlier.source) && proposal.state != State::Rejected);
        // Proposals come and go with the policy of all guards. A group has those that are in force.
        let source = match earlier.group.is_empty() {
            true => compose(&earlier.source, kept.iter()),
            false => self.with_proposals(&earlier.source, None).await?,
        };
        let version = self.release(&turn, Release::draft(&earlier.group, source, author, reason.trim_end()), 0).await?;
        self.conclude(turn, version).await
    }

    pub(crate) async fn promote(&self) -> Result<Publication> {
        let (turn, published) = self.publishing().await?;
        let version = published.canary.as_ref().ok_or_else(|| refusal("no version is on a canary"))?.version;
        self.store.promote().await?;
        self.announce(&turn).await?;
        self.conclude(turn, version).await
    }

    /// The group's guards get the policy that they would have without it.
    pub(crate) async fn retire(&self, group: Group, author: &str) -> Result<Publication> {
        let (group, (turn, published)) = (checked_labels(group)?, self.publishing().await?);
        if !published.groups.iter().any(|track| track.release.group == group) {
            return Err(refusal("this group has no policy of its own; `policy history` shows those that have"));
        }
        let draft = Release::draft(&group, String::new(), author, "Retire the group's policy.");
        self.release(&turn, Release { stage: Stage::Retired, ..draft }, 0).await?;
        self.reconcile(&turn).await?;
        self.conclude(turn, self.latest().track(&group).release.version).await
    }

    /// Returns the new version.
    pub(super) async fn release(&self, turn: &Turn<'_>, mut draft: Release, canary_percent: u32) -> Result<u64> {
        let (published, time) = (self.latest(), now());
        if let Some(canary) = published.canary.as_ref().filter(|canary| canary.group != draft.group) {
            return Err(canary_in_the_way(canary));
        }
        tokio::task::block_in_place(|| Policy::load(&draft.source)).map_err(refusal)?;
        if canary_percent > 0 {
            let mut guards = self.store.guards(time).await?;
            guards.retain(|guard| !guard.is_revoked && published.track(&guard.labels).release.group == draft.group);
            // Those that are online come first, in an order that differs from one release to the next.
            let lot =
                |guard: &StoredGuard| *blake3::hash(format!("{time}{}", guard.holding.guard).as_bytes()).as_bytes();
            guards.sort_by_cached_key(|guard| (!guard.is_online, lot(guard)));
            guards.truncate((guards.len() * canary_percent.min(100) as usize).div_ceil(100));
            draft.canary = guards.into_iter().map(|guard| guard.holding.guard).collect();
        }
        let stage = if draft.canary.is_empty() { draft.stage } else { Stage::Canary };
        let mut span = Span::start(&draft.traceparent, || SpanBuilder::from_name("publish policy"));
        let release = Release { stage, published_ms: time, traceparent: span.traceparent.clone(), ..draft };
        let version = self.store.add_release(&release).await?;
        span.set("callwarden.policy.version", version.cast_signed());
        tracing::info!("published policy version {version} as {stage}");
        self.announce(turn).await.map(|()| version)
    }

    /// Tells the guards, and sets each proposal's state by the text that is now out.
    pub(super) async fn announce(&self, _: &Turn<'_>) -> Result<()> {
        let published = self.refresh().await?;
        for proposal in self.store.proposals().await? {
            let state = match proposal.state {
                State::Expired => continue,
                _ if proposal.is_in(&published.stable.release.source) => State::Live,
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

    /// Publishes a text again where that is the only way for it to arrive: a guard that has changed its group would
    /// refuse a lower version than it holds, and a group's text must gain and lose the proposals that are in force.
    pub(super) async fn reconcile(&self, turn: &Turn<'_>) -> Result<()> {
        if self.latest().canary.is_some() {
            return Ok(());
        }
        for track in &self.latest().groups {
            let (Release { group, source: old, .. }, reason) = (&track.release, "Follow the proposals in force.");
            let source = self.with_proposals(old, None).await?;
            // A proposed norm can name an information type that the group's policy lacks.
            if source != *old && tokio::task::block_in_place(|| Policy::load(&source)).is_ok() {
                self.release(turn, Release::draft(group, source, AUTOMATIC, reason), 0).await?;
            }
        }
        for (labels, held) in self.store.highest_held().await? {
            let track = self.latest().track(&labels).clone();
            let Release { version, group, source, .. } = &track.release;
            if *version < held {
                let reason = format!("Version {version} again, for guards that have changed their group.");
                self.release(turn, Release::draft(group, source.clone(), AUTOMATIC, &reason), 0).await?;
            }
        }
        Ok(())
    }

    /// Ends the turn, and waits for the guards that are online and should hold the version.
    async fn conclude(&self, turn: Turn<'_>, version: u64) -> Result<Publication> {
        self.reconcile(&turn).await?;
        drop(turn);
        let published = self.latest();
        let is_meant = |guard: &StoredGuard| {
            !guard.is_revoked && published.meant_for(&guard.holding.guard, &guard.labels).version == version
        };
        patiently(|| async { Ok(((), !self.store.guards_below(version, now()).await?.iter().any(is_meant))) }).await?;
        let guards = self.store.guards(now()).await?.into_iter().filter(is_meant).map(|guard| guard.holding).collect();
        Ok(Publication { version, guards, is_canary: published.canary.is_some() })
    }

    pub(crate) async fn versions(&self, wanted: u64) -> Result<Vec<Version>> {
        let mut versions = Vec::new();
        for Release { version, group, stage, published_ms, author, reason, source, .. } in
            self.store.releases(wanted).await?
        {
            let ((calls, refused), mut diff) = (self.store.outcomes(version).await?, String::new());
            if wanted > 0 {
                let before = self.store.release_before(&group, version).await?.unwrap_or_default();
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
                group,
            });
        }
        if versions.is_empty() && wanted > 0 {
            Err(refusal(format!("there is no version {wanted}")))
        } else {
            Ok(versions)
        }
    }
}
