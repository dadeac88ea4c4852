//! Versions of the policy: what is in force, the canary, diffs and rollback.

use askama::Template;
use callwarden_engine::DEFAULT_POLICY;
use callwarden_proto::v1::analyzer_server::Analyzer as _;
use callwarden_proto::v1::fleet_server::Fleet as _;
use callwarden_proto::v1::{
    ListGuardsRequest, ListVersionsRequest, Member, PromoteRequest, Publication, RetireGroupRequest, RollBackRequest,
    Version,
};
use callwarden_runtime::{millis, now};
use serde::Deserialize;

use crate::access::Rights;
use crate::console::paging::{Pager, Wanted};
use crate::console::visit::{Fault, Fields, Reply, Visit};
use crate::console::wording::{Count, Labelled, Name, Time, labels, percent, share, span};
use crate::fleet::Published;
use crate::service::Operators;
use crate::store::Release;

/// A longer diff is cut, and says so.
const DIFF_LINES: usize = 5_000;

#[derive(Template)]
#[template(path = "policy.html", config = "src/console/askama.toml")]
struct Versions {
    in_force: Vec<InForce>,
    canary: Option<Canary>,
    has_local_policy: bool,
    versions: Vec<Version>,
    pager: Pager,
    rights: Rights,
}

struct InForce {
    version: u64,
    group: String,
    /// The guards that hold it, of those that should.
    held: (u64, u64),
    counts: [(&'static str, usize); 5],
}

struct Canary {
    version: u64,
    /// The version that a rollback returns to.
    stable: u64,
    reason: String,
    /// Each condition's name, its state in words, and how far along it is.
    progress: [(&'static str, String, f64); 3],
    refused: String,
    usually_refused: String,
}

/// The store calls a version stable also after a later one has taken its place.
fn with_stage(published: &Published, version: Version) -> Version {
    let state = match version.state.as_str() {
        "stable" | "" if published.track(&version.group).release.version == version.version => "in_force",
        "stable" | "" => "replaced",
        other => other,
    };
    Version { state: state.to_owned(), ..version }
}

fn holders(guards: &[Member], version: u64) -> (u64, u64) {
    let meant = || guards.iter().filter(|guard| guard.state != "revoked" && guard.wanted_version == version);
    (meant().filter(|guard| guard.policy_version == version).count() as u64, meant().count() as u64)
}

async fn canary(visit: &Visit, release: &Release, stable: u64, guards: &[Member]) -> Result<Canary, Fault> {
    let (store, settings) = (&visit.analyzer().store, &visit.analyzer().settings.rollout);
    let ((calls, refused), usual) = (store.outcomes(release.version).await?, store.outcomes(stable).await?);
    let ((held, meant), wanted) = (holders(guards, release.version), settings.canary_calls);
    let (age, trial) = (now().saturating_sub(release.published_ms), millis(settings.canary_for));
    Ok(Canary {
        version: release.version,
        stable,
        reason: release.reason.clone(),
        progress: [
            ("Guards that hold it", format!("{held} of {meant}"), percent(held, meant)),
            ("Calls decided", format!("{} of {}", calls.grouped(), wanted.grouped()), percent(calls, wanted)),
            ("Time on trial", format!("{} of {}", span(age), span(trial)), percent(age, trial)),
        ],
        refused: share(refused, calls),
        usually_refused: share(usual.1, usual.0),
    })
}

pub async fn page(visit: Visit, Fields(Wanted { page }): Fields<Wanted>) -> Reply {
    let (published, mut pager) = (visit.analyzer().latest(), Pager::new("/policy?", page, 25));
    let guards = visit.run(Operators::list_guards, ListGuardsRequest::default()).await?.guards;
    let all = visit.run(Operators::list_versions, ListVersionsRequest { version: 0 }).await?.versions;
    let in_force = [&published.stable].into_iter().chain(&published.groups).map(|track| InForce {
        version: track.release.version,
        group: track.release.group.written(),
        held: holders(&guards, track.release.version),
        counts: track.policy.counts(),
    });
    let in_force = in_force.collect();
    let canary = match &published.canary {
        Some(it) => Some(canary(&visit, it, published.track(&it.group).release.version, &guards).await?),
        None => None,
    };
    let has_local_policy = visit.analyzer().would_displace_local_policy().await?;
    let (versions, rights) =
        (pager.cut(all.into_iter().rev().map(|it| with_stage(&published, it))), visit.actor.rights);
    visit.page("Policy", Versions { in_force, canary, has_local_policy, versions, pager, rights }).await
}

/// The lines of a unified diff after its header, each with its class.
pub fn diff_lines(diff: &str) -> Vec<(&'static str, String)> {
    let line = |line: &str| {
        let kinds = [('+', "added"), ('-', "deleted"), ('@', "hunk")];
        (
            kinds.into_iter().find(|(sign, _)| line.starts_with(*sign)).map_or("kept", |(_, class)| class),
            line.to_owned(),
        )
    };
    let mut all = diff.lines().skip_while(|line| !line.starts_with('@')).filter(|line| !line.starts_with('\\'));
    let mut lines: Vec<_> = all.by_ref().take(DIFF_LINES).map(line).collect();
    lines.extend(
        Some(all.count()).filter(|rest| *rest > 0).map(|rest| ("hunk", format!("and {}", rest.of("more line")))),
    );
    lines
}

#[derive(Template)]
#[template(path = "version.html", config = "src/console/askama.toml")]
struct OneVersion {
    version: Version,
    diff: Vec<(&'static str, String)>,
    rights: Rights,
}

#[derive(Deserialize)]
pub struct Named {
    version: u64,
    #[serde(default)]
    reason: String,
}

/// Version 0 is the built-in policy.
pub async fn stored_version(visit: &Visit, version: u64) -> Result<Version, Fault> {
    let stored = match version {
        0 => None,
        _ => visit.run(Operators::list_versions, ListVersionsRequest { version }).await?.versions.pop(),
    };
    Ok(stored.unwrap_or_else(|| Version { policy: DEFAULT_POLICY.to_owned(), ..Version::default() }))
}

pub async fn version(visit: Visit, Fields(Named { version, .. }): Fields<Named>) -> Reply {
    let version = stored_version(&visit, version).await?;
    let version = with_stage(&visit.analyzer().latest(), version);
    let (diff, rights) = (diff_lines(&version.diff), visit.actor.rights);
    visit.page("Policy", OneVersion { version, diff, rights }).await
}

pub fn announce(visit: &Visit, what: &str, Publication { version, guards, is_canary }: Publication) -> Reply {
    let held = guards.iter().filter(|guard| guard.policy_version == version).count();
    let stage = if is_canary { "on a canary" } else { "in force" };
    visit.done("/policy", &format!("{what} Version {version} is {stage}, on {held} of {}.", guards.len().of("guard")))
}

pub async fn roll_back(visit: Visit, Fields(Named { version, reason }): Fields<Named>) -> Reply {
    announce(&visit, "Rolled back.", visit.run(Operators::roll_back, RollBackRequest { version, reason }).await?)
}

pub async fn promote(visit: Visit) -> Reply {
    announce(&visit, "Promoted.", visit.run(Operators::promote, PromoteRequest {}).await?)
}

#[derive(Deserialize)]
pub struct Group {
    group: String,
}

pub async fn retire(visit: Visit, Fields(Group { group }): Fields<Group>) -> Reply {
    let request = RetireGroupRequest { group: labels(&group)? };
    announce(&visit, "Retired the group's policy.", visit.run(Operators::retire_group, request).await?)
}
