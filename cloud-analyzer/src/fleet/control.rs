//! What an operator does to guards, and through them to sessions, agents and tools.

use std::time::{Duration, Instant};

use anyhow::Result;
use callwarden_engine::{excerpt, limits};
use callwarden_proto::v1::order::Body;
use callwarden_proto::v1::{
    Approval, ApprovalState, Delivery, Holding, Member, Quarantine, Ruling, SessionRequest, SignedOrder,
};
use callwarden_runtime::now;
use callwarden_wire::{ALL_GUARDS, PolicyKey, QUARANTINE_KINDS, Verified, check_ruling};

use super::{Published, checked_labels, includes};
use crate::store::{Group, StoredGuard, StoredKey, StoredOrder, Task};
use crate::{Analyzer, refusal};

/// How long a command waits for the guards that are online.
const PATIENCE: Duration = Duration::from_secs(10);
const QUARANTINES: usize = 10_000;

/// Looks until it is done or time is up, and returns what it saw last.
pub(super) async fn patiently<T, F: Future<Output = Result<(T, bool)>>>(look: impl Fn() -> F) -> Result<T> {
    let started = Instant::now();
    loop {
        let (seen, is_done) = look().await?;
        if is_done || started.elapsed() > PATIENCE {
            return Ok(seen);
        }
        tokio::time::sleep((started.elapsed() / 8).max(Duration::from_millis(10))).await;
    }
}

fn member(published: &Published, guard: StoredGuard) -> Member {
    let StoredGuard { holding, labels, is_revoked, is_online, seen_ms, expires_ms } = guard;
    let state = if is_revoked {
        "revoked"
    } else if is_online {
        "online"
    } else {
        "offline"
    };
    Member {
        wanted_version: published.meant_for(&holding.guard, &labels).version,
        id: holding.guard,
        hostname: holding.hostname,
        labels,
        state: state.to_owned(),
        seen_ms,
        policy_version: holding.policy_version,
        refusal: holding.refusal,
        spooled: holding.spooled,
        shed: holding.shed,
        build: holding.build,
        expires_ms,
    }
}

/// `several` says how to choose among them.
fn only<T>(mut found: Vec<T>, none: String, several: impl FnOnce(&[T]) -> String) -> Result<T> {
    if found.len() > 1 { Err(refusal(several(&found))) } else { found.pop().ok_or_else(|| refusal(none)) }
}

fn list<T>(all: &[T], name: impl Fn(&T) -> &str) -> String {
    all.iter().take(10).map(name).collect::<Vec<_>>().join(", ")
}

impl Analyzer {
    pub(crate) async fn members(&self, labels: Group) -> Result<Vec<Member>> {
        let (published, wanted) = (self.latest(), checked_labels(labels)?);
        let guards = self.store.guards(now()).await?.into_iter();
        Ok(guards.filter(|guard| includes(&guard.labels, &wanted)).map(|guard| member(&published, guard)).collect())
    }

    async fn member(&self, name: &str) -> Result<Member> {
        let none = format!("there is no guard {name}; `callwarden fleet list` has the ids");
        let several =
            |all: &[StoredGuard]| format!("several guards have this host name: {}", list(all, |it| &it.holding.guard));
        Ok(member(&self.latest(), only(self.store.guards_named(name, now()).await?, none, several)?))
    }

    /// A label with an empty value is removed.
    pub(crate) async fn label_guard(&self, name: &str, changes: Group) -> Result<Member> {
        let (turn, published) = self.publishing().await?;
        let Member { id, mut labels, .. } = self.member(name).await?;
        if let Some(canary) = &published.canary {
            return Err(super::rollout::canary_in_the_way(canary));
        }
        labels.extend(changes.into_iter().map(|(key, value)| (key.trim().to_lowercase(), value)));
        self.store.set_labels(&id, &checked_labels(labels)?, now()).await?;
        self.feed.ordered.notify_one();
        self.reconcile(&turn).await?;
        drop(turn);
        patiently(|| async {
            let seen = self.member(&id).await?;
            let is_done =
                seen.state != "online" || seen.policy_version >= seen.wanted_version || !seen.refusal.is_empty();
            Ok((seen, is_done))
        })
        .await
    }

    pub(crate) async fn revoke_guard(&self, name: &str) -> Result<Member> {
        let id = self.member(name).await?.id;
        self.store.revoke_guard(&id).await?;
        self.spread().await?;
        self.member(&id).await
    }

    pub(crate) async fn rotate_key(&self) -> Result<Delivery> {
        let (turn, published) = self.publishing().await?;
        let key = self.keys.policy_key(published.keys.last())?;
        self.store.add_keys(std::slice::from_ref(&key)).await?;
        self.refresh().await?;
        drop(turn);
        self.delivery(ALL_GUARDS, 0, &key.public_key).await
    }

    pub(crate) async fn set_quarantine(&self, wanted: Quarantine, starts: bool, author: &str) -> Result<Delivery> {
        let kind = wanted.kind.trim().to_lowercase();
        if !QUARANTINE_KINDS.contains(&kind.as_str()) || !(1..=limits::NAME_BYTES).contains(&wanted.name.trim().len()) {
            return Err(refusal("name a session, an agent or a tool, in 1 to 256 bytes"));
        }
        let name = if kind == "session" { wanted.name } else { wanted.name.trim().to_lowercase() };
        let (turn, _) = self.publishing().await?;
        let mut list = self.store.quarantines().await?;
        let before = list.quarantines.len();
        list.quarantines.retain(|known| (&known.kind, &known.name) != (&kind, &name));
        match (starts, list.quarantines.len()) {
            (false, left) if left == before => return Err(refusal(format!("the {kind} {name} is not in quarantine"))),
            (false, _) => {}
            (true, QUARANTINES..) => {
                return Err(refusal(format!("there are {QUARANTINES} quarantines already; lift some")));
            }
            (true, _) => {
                let (reason, author) = (excerpt(&wanted.reason, 200), author.to_owned());
                list.quarantines.push(Quarantine { kind, name, reason, author, since_ms: now() });
            }
        }
        let version = self.store.set_quarantines(list, None, now()).await?;
        drop(turn);
        self.delivery(ALL_GUARDS, version, "").await
    }

    /// Takes back a list of quarantines that this cluster signed, and that a restore has lost.
    pub(crate) async fn recover_quarantines(&self, signed: &SignedOrder) -> Result<()> {
        let verify =
            |key: &StoredKey| key.public_key.parse::<PolicyKey>().ok()?.verify(signed, &Holding::default()).ok();
        let Some(Verified { version, body: Body::Quarantines(list), .. }) =
            self.latest().keys.iter().rev().find_map(verify)
        else {
            return Ok(());
        };
        let is_lost = async || anyhow::Ok(version > self.store.quarantines_version().await?);
        if is_lost().await? {
            let _turn = self.publishing().await?;
            if is_lost().await? {
                self.store.set_quarantines(list, Some(version), now()).await?;
                self.store
                    .add_change("the analyzer", "take back the quarantines that a guard holds", "done", now())
                    .await?;
            }
        }
        Ok(())
    }

    async fn approval(&self, id: &str) -> Result<Approval> {
        let several =
            |all: &[Approval]| format!("several guards have this approval; choose one: {}", list(all, |it| &it.id));
        only(self.store.approvals_named(id, now()).await?, format!("there is no approval {id}"), several)
    }

    pub(crate) async fn answer(&self, ruling: Ruling) -> Result<Approval> {
        let (approval, approves) = (self.approval(&ruling.approval_id).await?, ruling.approve);
        check_ruling(&approval, &ruling, now()).map_err(refusal)?;
        let body = |approval_id| Body::Ruling(Ruling { approval_id, ..ruling });
        let settled = self.amend(&approval, body, approval.expires_ms).await?;
        // Someone else may have been quicker.
        if settled.state() != if approves { ApprovalState::Approved } else { ApprovalState::Rejected } {
            check_ruling(&settled, &Ruling::default(), now()).map_err(refusal)?;
        }
        Ok(settled)
    }

    pub(crate) async fn revoke_grant(&self, id: &str) -> Result<Approval> {
        let approval = self.approval(id).await?;
        if approval.grant_until_ms <= now() {
            return Err(refusal(format!("approval {} has no grant in force", approval.id)));
        }
        self.amend(&approval, Body::RevokeGrant, approval.grant_until_ms).await
    }

    /// Orders an approval's guard to change it, and waits for the record of that if the guard is online.
    async fn amend(&self, approval: &Approval, body: impl FnOnce(String) -> Body, expires_ms: u64) -> Result<Approval> {
        let own_id = approval.id.rsplit('/').next().unwrap_or_default().to_owned();
        let version =
            self.store.add_order(StoredOrder::new(&approval.guard, Some(body(own_id)), expires_ms), now()).await?;
        let is_taken = self.delivery(&approval.guard, version, "").await?.acknowledged > 0;
        patiently(|| async {
            let seen = self.approval(&approval.id).await?;
            let is_done = !is_taken || seen != *approval;
            Ok((seen, is_done))
        })
        .await
    }

    /// The guard that has the session.
    pub(crate) async fn guard_of(&self, SessionRequest { session, guard }: &SessionRequest) -> Result<String> {
        let mut guards = self.store.guards_with(session).await?;
        guards.retain(|known| guard.is_empty() || known == guard);
        let several = |all: &[String]| {
            format!("several guards have this session; choose one with --guard: {}", list(all, String::as_str))
        };
        only(guards, format!("there is no session {session}"), several)
    }

    pub(crate) async fn lift(&self, request: SessionRequest) -> Result<Delivery> {
        let guard = self.store.successor(&self.guard_of(&request).await?).await?;
        let lifetime = callwarden_runtime::millis(self.settings.restrict_for);
        let order = StoredOrder::new(&guard, Some(Body::Lift(request.session.clone())), now().saturating_add(lifetime));
        let version = self.store.add_order(StoredOrder { session: request.session, ..order }, now()).await?;
        self.delivery(&guard, version, "").await
    }

    pub(crate) async fn erase(&self, request: SessionRequest) -> Result<Delivery> {
        let guard = self.guard_of(&request).await?;
        let (host, turn) = (self.store.successor(&guard).await?, self.store.turn(Task::Learning).await?);
        let version = self.store.erase(&guard, &request.session, &host, now()).await?;
        drop(turn);
        self.recall().await?;
        self.delivery(&host, version, "").await
    }

    async fn delivery(&self, audience: &str, order: u64, key: &str) -> Result<Delivery> {
        self.feed.ordered.notify_one();
        patiently(|| async {
            let [guards, held, awaited] = self.store.delivery(audience, order, key, now()).await?;
            Ok((Delivery { guards: guards.try_into()?, acknowledged: held.try_into()? }, awaited == 0))
        })
        .await
    }
}
