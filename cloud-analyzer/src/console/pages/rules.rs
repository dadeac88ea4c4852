//! What each rule has done, and the rules that never matched.

use std::collections::{BTreeSet, HashSet};

use askama::Template;

use crate::console::paging::{Pager, Wanted};
use crate::console::visit::{Fields, Reply, Visit};
use crate::console::wording::{Count, Name, Time};
use crate::store::views::{HOUR, RuleUse};

const IDLE_SHOWN: usize = 500;

#[derive(Template)]
#[template(path = "rules.html", config = "src/console/askama.toml")]
struct Rules<'a> {
    /// The rules, sequences and limits of the policies in force.
    own: &'a BTreeSet<&'a str>,
    idle: Vec<&'a str>,
    uses: Vec<RuleUse>,
    pager: Pager,
}

pub async fn page(visit: Visit, Fields(Wanted { page }): Fields<Wanted>) -> Reply {
    let (published, mut uses) = (visit.analyzer().latest(), visit.analyzer().store.rule_uses(HOUR, 0).await?);
    uses.retain(|it| it.rule != callwarden_engine::rule::NO_OBJECTION);
    let mut own = BTreeSet::new();
    published.groups.iter().chain([&published.stable]).for_each(|track| own.extend(track.policy.rule_names()));
    let used: HashSet<&str> = uses.iter().map(|it| it.rule.as_str()).collect();
    let idle = own.iter().copied().filter(|name| !used.contains(name)).collect();
    let mut pager = Pager::new("/policy/rules?", page, 50);
    visit.page("Policy", Rules { own: &own, idle, uses: pager.cut(uses), pager }).await
}
