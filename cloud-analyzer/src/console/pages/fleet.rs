//! Guards, how far behind each is, and quarantines.

use askama::Template;
use callwarden_proto::v1::fleet_server::Fleet as _;
use callwarden_proto::v1::{
    GuardRequest, LabelGuardRequest, ListGuardsRequest, ListQuarantinesRequest, Member, Quarantine,
};
use callwarden_wire::QUARANTINE_KINDS;
use serde::Deserialize;

use crate::access::Rights;
use crate::console::charts::{self, Bar};
use crate::console::paging::Pager;
use crate::console::visit::{Fields, Reply, Visit};
use crate::console::wording::{Count, Labelled, Name, Time, delivered, encoded, labels};
use crate::service::Operators;

/// A guard with more records than this in its spool is not keeping up.
const LAGGING: u64 = 1_000;
/// From the one that needs a person most, each with its tone.
const CONDITIONS: [(&str, &str); 5] =
    [("refusing", "deny"), ("lagging", "ask"), ("offline", "quiet"), ("healthy", "allow"), ("revoked", "quiet")];

trait Condition {
    fn condition(&self) -> &'static str;
}

impl Condition for Member {
    fn condition(&self) -> &'static str {
        match self.state.as_str() {
            "revoked" => "revoked",
            "offline" => "offline",
            _ if !self.refusal.is_empty() => "refusing",
            _ if self.policy_version < self.wanted_version || self.spooled > LAGGING => "lagging",
            _ => "healthy",
        }
    }
}

/// Of the guards that are not revoked.
pub struct Health {
    pub guards: usize,
    pub online: usize,
    pub behind: usize,
    pub spooled: u64,
    pub shed: u64,
    pub bars: Vec<Bar>,
}

impl Health {
    pub fn of(all: &[Member]) -> Self {
        let guards = || all.iter().filter(|guard| guard.state != "revoked");
        let bar = |(name, tone): (&str, &str)| {
            let count = guards().filter(|guard| guard.condition() == name).count();
            Bar::new(name.spoken(), count as u64, tone, Some("/fleet".to_owned()))
        };
        Self {
            guards: guards().count(),
            online: guards().filter(|guard| guard.state == "online").count(),
            behind: guards().filter(|guard| guard.policy_version < guard.wanted_version).count(),
            spooled: guards().fold(0, |sum, guard| guard.spooled.saturating_add(sum)),
            shed: guards().fold(0, |sum, guard| guard.shed.saturating_add(sum)),
            bars: charts::bars(CONDITIONS.into_iter().rev().skip(1).map(bar)),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    text: String,
    page: u32,
}

#[derive(Template)]
#[template(path = "fleet.html", config = "src/console/askama.toml")]
struct Guards {
    health: Health,
    text: String,
    guards: Vec<Member>,
    pager: Pager,
    rights: Rights,
}

pub async fn page(visit: Visit, Fields(Wanted { text, page }): Fields<Wanted>) -> Reply {
    let mut all = visit.run(Operators::list_guards, ListGuardsRequest::default()).await?.guards;
    let (health, wanted) = (Health::of(&all), text.trim().to_lowercase());
    all.retain(|it| format!("{} {} {}", it.id, it.hostname, it.labels.written()).to_lowercase().contains(&wanted));
    all.sort_by_cached_key(|guard| CONDITIONS.iter().position(|(name, _)| *name == guard.condition()));
    let mut pager = Pager::new(format!("/fleet?text={}&", encoded(&text)), page, 50);
    visit.page("Fleet", Guards { health, text, guards: pager.cut(all), pager, rights: visit.actor.rights }).await
}

#[derive(Deserialize)]
pub struct Named {
    guard: String,
    /// All that it is to have, and those that the form began with.
    #[serde(default)]
    labels: String,
    #[serde(default)]
    before: String,
}

pub async fn label(visit: Visit, Fields(named): Fields<Named>) -> Reply {
    let removed = labels(&named.before)?.into_keys().map(|key| (key, String::new()));
    let changes = removed.chain(labels(&named.labels.to_lowercase())?).collect();
    let guard = visit.run(Operators::label_guard, LabelGuardRequest { guard: named.guard, labels: changes }).await?;
    visit.done("/fleet", &format!("Saved the labels of {}.", guard.hostname))
}

pub async fn revoke(visit: Visit, Fields(Named { guard, .. }): Fields<Named>) -> Reply {
    let guard = visit.run(Operators::revoke_guard, GuardRequest { guard }).await?;
    visit.done("/fleet", &format!("Revoked the guard on {}.", guard.hostname))
}

#[derive(Template)]
#[template(path = "quarantine.html", config = "src/console/askama.toml")]
struct Quarantines {
    quarantines: Vec<Quarantine>,
    pager: Pager,
    rights: Rights,
}

pub async fn quarantines(visit: Visit, Fields(Wanted { page, .. }): Fields<Wanted>) -> Reply {
    let all = visit.run(Operators::list_quarantines, ListQuarantinesRequest {}).await?.quarantines;
    let mut pager = Pager::new("/fleet/quarantine?", page, 50);
    let quarantines = pager.cut(all.into_iter().rev());
    visit.page("Fleet", Quarantines { quarantines, pager, rights: visit.actor.rights }).await
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Order {
    kind: String,
    name: String,
    reason: String,
    lift: bool,
}

pub async fn quarantine(visit: Visit, Fields(Order { kind, name, reason, lift }): Fields<Order>) -> Reply {
    let mut what = format!("The {kind} {name} is {} quarantine.", if lift { "out of" } else { "in" });
    if !lift && kind == "session" && !visit.analyzer().store.has_session(&name).await? {
        what += " No stored session has that name.";
    }
    let wanted = Quarantine { kind, name, reason, ..Quarantine::default() };
    let notice = match lift {
        true => delivered(&what, visit.run(Operators::lift_quarantine, wanted).await?),
        false => delivered(&what, visit.run(Operators::start_quarantine, wanted).await?),
    };
    visit.done("/fleet/quarantine", &notice)
}
