//! Calls that wait for a person, the grants in force, and past answers.

use askama::Template;
use callwarden_proto::v1::fleet_server::Fleet as _;
use callwarden_proto::v1::list_approvals_request::Filter;
use callwarden_proto::v1::ruling::Grant;
use callwarden_proto::v1::{
    Approval, ApprovalState, Finding, ListApprovalsRequest, RevokeGrantRequest, Ruling, Verdict,
};
use callwarden_runtime::now;
use serde::Deserialize;

use crate::access::Rights;
use crate::console::paging::Pager;
use crate::console::story::arguments;
use crate::console::story::text::{Piece, Text};
use crate::console::visit::{Fields, Reply, Visit};
use crate::console::wording::{Count, Name, Time, session_query};
use crate::service::Operators;
use crate::store::Store;
use crate::store::views::HOUR;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Tab {
    #[default]
    Waiting,
    Grants,
    History,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    tab: Tab,
    page: u32,
    /// Only this one, with nothing left out.
    id: Option<String>,
}

#[derive(Template)]
#[template(path = "approvals.html", config = "src/console/askama.toml")]
struct Approvals {
    tab: Tab,
    cards: Vec<Card>,
    rows: Vec<Approval>,
    pager: Pager,
    rights: Rights,
}

struct Card {
    approval: Approval,
    agent: String,
    request: String,
    arguments: Vec<(String, Text)>,
    /// Set if the guard would run the call with these in place of its own.
    reduced: Vec<(String, Text)>,
    reasons: Vec<Finding>,
    /// Each receiver, and where it came from.
    receivers: Vec<(String, String)>,
}

impl Card {
    async fn of(store: &Store, approval: Approval, is_whole: bool) -> anyhow::Result<Self> {
        let session = store.summary(&approval.guard, &approval.session).await?;
        let (agent, request) = session.map(|it| (it.agent, it.request)).unwrap_or_default();
        let decision = store.decision_behind(&approval).await?.unwrap_or_default();
        let mut reasons: Vec<_> = decision.findings.into_iter().filter(|it| it.verdict() == Verdict::Ask).collect();
        // The question is the reasons and then the receivers. A reason quotes strangers, so it is never searched.
        let rest = reasons
            .iter()
            .fold(approval.question.as_str(), |rest, it| rest.strip_prefix(&it.reason).unwrap_or(rest).trim_start());
        let lead = format!("{} would reach ", approval.tool);
        let receiver = |sentence: &str| {
            let (name, origin) = sentence.rsplit_once(", which ").unwrap_or((sentence, ""));
            (name.to_owned(), origin.trim_end().to_owned())
        };
        let receivers = match rest.strip_prefix(&lead).filter(|_| !reasons.is_empty()) {
            Some(sentences) => sentences.split(&lead).map(receiver).collect(),
            None => {
                reasons.extend((!rest.is_empty()).then(|| Finding { reason: rest.to_owned(), ..Finding::default() }));
                Vec::new()
            }
        };
        let [arguments, reduced] =
            [&approval.arguments_json, &decision.arguments_json].map(|it| arguments(it, is_whole));
        Ok(Self { approval, agent, request, arguments, reduced, reasons, receivers })
    }
}

trait Shown {
    fn session_link(&self) -> String;
    fn outcome(&self) -> String;
}

impl Shown for Approval {
    fn session_link(&self) -> String {
        format!("/session?{}", session_query(&self.guard, &self.session))
    }

    fn outcome(&self) -> String {
        self.state().as_str_name().trim_start_matches("APPROVAL_STATE_").to_lowercase()
    }
}

pub async fn page(visit: Visit, Fields(Wanted { tab, page, id }): Fields<Wanted>) -> Reply {
    let (filter, size) = match tab {
        Tab::Waiting => (Filter::Waiting, 20),
        Tab::Grants => (Filter::Grants, 50),
        Tab::History => (Filter::All, 50),
    };
    let mut all = visit.run(Operators::list_approvals, ListApprovalsRequest { filter: filter.into() }).await?.approvals;
    all.retain(|approval| id.as_ref().is_none_or(|id| *id == approval.id));
    let (mut pager, mut cards) = (Pager::new(format!("/approvals?tab={tab}&"), page, size), Vec::new());
    let mut rows = if tab == Tab::Waiting { pager.cut(all) } else { pager.cut(all.into_iter().rev()) };
    if tab == Tab::Waiting {
        for approval in std::mem::take(&mut rows) {
            cards.push(Card::of(&visit.analyzer().store, approval, id.is_some()).await?);
        }
    }
    visit.page("Approvals", Approvals { tab, cards, rows, pager, rights: visit.actor.rights }).await
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Once,
    Session,
    Hour,
    Day,
    Reject,
}

#[derive(Deserialize)]
pub struct Answer {
    id: String,
    answer: Choice,
}

pub async fn answer(visit: Visit, Fields(Answer { id, answer }): Fields<Answer>) -> Reply {
    let (approve, grant) = match answer {
        Choice::Once => (true, None),
        Choice::Session => (true, Some(Grant::Session(true))),
        Choice::Hour => (true, Some(Grant::UntilMs(now() + HOUR))),
        Choice::Day => (true, Some(Grant::UntilMs(now() + 24 * HOUR))),
        Choice::Reject => (false, None),
    };
    let ruling = Ruling { approval_id: id, approve, grant, author: String::new() };
    let approval = visit.run(Operators::answer_approval, ruling).await?;
    let what = format!("{} {}.", if approve { "Approved" } else { "Rejected" }, approval.tool);
    visit.done("/approvals", &taken(what, approval.state() == ApprovalState::Waiting))
}

#[derive(Deserialize)]
pub struct Named {
    id: String,
}

pub async fn revoke(visit: Visit, Fields(Named { id }): Fields<Named>) -> Reply {
    let approval = visit.run(Operators::revoke_grant, RevokeGrantRequest { id }).await?;
    visit.done("/approvals?tab=grants", &taken("Revoked the grant.".to_owned(), approval.grant_until_ms > 0))
}

fn taken(what: String, is_pending: bool) -> String {
    if is_pending { format!("{what} Its guard is offline, and takes this when it returns.") } else { what }
}
