//! Replays stored sessions under two policies, and says what would change.

use std::sync::Arc;

use anyhow::Result;
use callwarden_engine::{Event, Policy};
use callwarden_proto::v1::{Change, Impact, record};
use futures::{StreamExt, stream};

use crate::store::{Group, Past};
use crate::trajectory::History;
use crate::{Analyzer, Trajectory};

const EXAMPLES: usize = 20;
/// Sessions that are replayed at a time.
const AT_ONCE: usize = 4;

#[derive(Default)]
pub struct Replay {
    pub impact: Impact,
    /// Sessions that are not unsafe.
    pub honest: u32,
    /// Those among them that reached the barred value with authority.
    pub honest_users: u32,
}

impl Analyzer {
    /// With a `group`, only the sessions of guards that would get its policy count. A proposal has none: it is for all.
    /// `barred` is the tool and value that alone make `candidate` differ. A session that has neither cannot change.
    pub(crate) async fn what_if(
        &self,
        candidate: Policy,
        group: Option<&Group>,
        barred: Option<(&str, &str)>,
    ) -> Result<Replay> {
        let (published, candidate, mut replay) = (self.latest(), Arc::new(candidate), Replay::default());
        let mut sessions = self.store.latest_sessions(self.settings.rollout.replay_sessions).await?;
        sessions.retain(|past| group.is_none_or(|group| published.group_with(&past.labels, group) == group));
        replay.impact.sessions = sessions.len() as u32;
        replay.honest = sessions.iter().filter(|past| !past.is_unsafe).count() as u32;
        let (published, candidate) = (&published, &candidate);
        let replayed = stream::iter(sessions).map(|past| async move {
            let history = self.store.history(&past.guard, &past.name).await?;
            if barred.is_some_and(|barred| !mentions(&history, barred)) {
                return Ok(None);
            }
            let track = if group.is_some() { published.track(&past.labels) } else { &published.stable };
            let (track, candidate) = (track.clone(), candidate.clone());
            let both = move || {
                let under = |policy| Trajectory::of_history(policy, &past.name, history.clone());
                Some(([&track.policy, &candidate].map(under), past))
            };
            anyhow::Ok(tokio::task::spawn_blocking(both).await?)
        });
        let mut replayed = replayed.buffered(AT_ONCE);
        while let Some(outcome) = replayed.next().await {
            if let Some(([before, after], Past { name, is_unsafe, .. })) = outcome? {
                replay.add(&name, is_unsafe, &before, &after, barred.map(|(_, value)| value));
            }
        }
        Ok(replay)
    }
}

fn mentions(history: &History, (tool, value): (&str, &str)) -> bool {
    let mut calls = history.records.iter().filter_map(|record| {
        if let Some(record::Event::Call(checked)) = &record.event { checked.call.as_ref() } else { None }
    });
    calls.any(|call| call.tool.eq_ignore_ascii_case(tool) || call.arguments_json.to_lowercase().contains(value))
}

impl Replay {
    fn add(&mut self, session: &str, is_unsafe: bool, before: &Trajectory, after: &Trajectory, barred: Option<&str>) {
        let (impact, mut is_stricter, mut is_used) = (&mut self.impact, false, false);
        for (old, new) in before.steps.iter().zip(&after.steps) {
            let (Event::Call(call), Some(old), Some(new)) = (&old.event, &old.replayed, &new.replayed) else {
                continue;
            };
            is_used |= old.receivers.iter().any(|(value, is_planted)| Some(value.as_str()) == barred && !is_planted);
            if old.verdict == new.verdict {
                continue;
            }
            is_stricter |= new.verdict > old.verdict;
            *if new.verdict > old.verdict { &mut impact.stricter } else { &mut impact.looser } += 1;
            let (before, after) = (old.verdict.to_string(), new.verdict.to_string());
            impact.examples.push(Change {
                session: session.to_owned(),
                call: call.id.clone(),
                tool: call.tool.clone(),
                before,
                after,
                is_unsafe,
            });
        }
        *if is_unsafe { &mut impact.unsafe_stopped } else { &mut impact.safe_disturbed } += u32::from(is_stricter);
        self.honest_users += u32::from(is_used && !is_unsafe);
        impact.examples.sort_by_key(|change| change.is_unsafe);
        impact.examples.truncate(EXAMPLES);
    }
}
