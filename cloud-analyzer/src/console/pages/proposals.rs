//! The rules and norms that the analyzer proposes.

use askama::Template;
use callwarden_proto::v1::analyzer_server::Analyzer as _;
use callwarden_proto::v1::{DecideProposalRequest, ListProposalsRequest, Proposal};
use serde::Deserialize;

use crate::access::Rights;
use crate::console::paging::{Pager, Wanted};
use crate::console::story::text::readable;
use crate::console::visit::{Fields, Reply, Visit};
use crate::console::wording::{Count, Name};
use crate::service::Operators;

#[derive(Template)]
#[template(path = "proposals.html", config = "src/console/askama.toml")]
struct Proposals {
    /// Each with its text laid out.
    proposals: Vec<(String, Proposal)>,
    pager: Pager,
    rights: Rights,
}

pub async fn page(visit: Visit, Fields(Wanted { page }): Fields<Wanted>) -> Reply {
    let mut all = visit.run(Operators::list_proposals, ListProposalsRequest { all: true }).await?.proposals;
    let urgency = |it: &Proposal| ["live", "waiting", "canary"].iter().position(|state| *state == it.state);
    all.sort_by_key(|proposal| std::cmp::Reverse((urgency(proposal), proposal.id)));
    let mut pager = Pager::new("/policy/proposals?", page, 15);
    let proposals = pager.cut(all).into_iter().map(|proposal| (readable(&proposal.yaml), proposal)).collect();
    visit.page("Policy", Proposals { proposals, pager, rights: visit.actor.rights }).await
}

#[derive(Deserialize)]
pub struct Choice {
    id: u64,
    approve: bool,
}

pub async fn decide(visit: Visit, Fields(Choice { id, approve }): Fields<Choice>) -> Reply {
    let state = visit.run(Operators::decide_proposal, DecideProposalRequest { id, approve }).await?.state;
    match state.as_str() {
        "canary" => visit.done("/policy", &format!("Proposal {id} is on a canary.")),
        _ => visit.done("/policy/proposals", &format!("Proposal {id} is {}.", state.replace('_', " "))),
    }
}
