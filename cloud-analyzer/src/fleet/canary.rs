//! Watches a version that is on a canary.

use anyhow::Result;
use callwarden_runtime::{millis, now};

use super::Published;
use crate::Analyzer;
use crate::store::Release;

/// Fewer denials and rejections than this are no jump, whatever their share.
const REFUSALS: u64 = 5;

impl Analyzer {
    /// Rolls the canary back if it does harm, and promotes it once it has held up. With none, looks after the groups.
    pub(crate) async fn watch_canary(&self) -> Result<()> {
        let (turn, published) = self.publishing().await?;
        let (Some(canary), settings) = (&published.canary, &self.settings.rollout) else {
            return self.reconcile(&turn).await;
        };
        if let Some(fault) = self.fault(&published, canary).await? {
            let (stable, reason) = (
                published.track(&canary.group),
                format!("Roll back the canary of version {}: {fault}.", canary.version),
            );
            tracing::warn!("{reason}");
            let draft = Release::draft(&canary.group, stable.release.source.clone(), "automatic rollback", &reason);
            return self.release(&turn, draft, 0).await.map(drop);
        }
        if self.store.outcomes(canary.version).await?.0 >= settings.canary_calls
            && now().saturating_sub(canary.published_ms) >= millis(settings.canary_for)
        {
            self.store.promote().await?;
            self.store
                .add_change("automatic rollout", &format!("promote version {}", canary.version), "done", now())
                .await?;
            self.announce(&turn).await?;
        }
        Ok(())
    }

    async fn fault(&self, published: &Published, canary: &Release) -> Result<Option<String>> {
        if self.store.refusers(canary.version).await?.iter().any(|guard| canary.canary.contains(guard)) {
            return Ok(Some("a guard refused it".to_owned()));
        }
        let share = |(calls, refused): (u64, u64)| refused as f64 / calls.max(1) as f64;
        let usual = share(self.store.outcomes(published.track(&canary.group).release.version).await?);
        let (calls, refused) = self.store.outcomes(canary.version).await?;
        let has_jumped = refused >= REFUSALS && share((calls, refused)) > usual + self.settings.rollout.jump;
        Ok(has_jumped.then(|| {
            format!("{refused} of {calls} calls were denied or rejected, against {:.1}% before", 100.0 * usual)
        }))
    }
}
