//! The review queue, one case at a time.

use askama::Template;
use callwarden_proto::v1::analyzer_server::Analyzer as _;
use callwarden_proto::v1::{Case, LabelRequest, SessionRequest};
use callwarden_runtime::now;
use serde::Deserialize;

use crate::Labels;
use crate::access::Rights;
use crate::console::story::text::Piece;
use crate::console::story::{Place, Story};
use crate::console::visit::{Fields, Reply, Visit};
use crate::console::wording::{Count, Name, Time, session_query};
use crate::service::Operators;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    /// The place in the queue, from 1.
    case: u32,
    /// Or any session, in the queue or not.
    session: String,
    guard: String,
}

#[derive(Template)]
#[template(path = "review_empty.html", config = "src/console/askama.toml")]
struct Empty;

#[derive(Template)]
#[template(path = "review.html", config = "src/console/askama.toml")]
struct Review<'a> {
    story: Story,
    /// 0 outside the queue.
    case: u64,
    queued: u64,
    /// Each dimension of the taxonomy, its labels, and the one that the diagnosis suggests.
    dimensions: Vec<(&'a str, &'a [String], String)>,
    similar: Vec<Case>,
    rights: Rights,
}

pub async fn page(visit: Visit, Fields(wanted): Fields<Wanted>) -> Reply {
    let analyzer = visit.analyzer();
    let (_, queued) = analyzer.store.backlog(now()).await?;
    let (case, place) = if wanted.session.is_empty() {
        let case = u64::from(wanted.case).clamp(1, queued.max(1));
        let Some(next) = analyzer.store.to_review(case - 1).await? else { return visit.page("Review", Empty).await };
        (case, Place::of(next.guard, next.name))
    } else {
        (0, Place::of(wanted.guard, wanted.session))
    };
    let story = Story::load(&visit, &place).await?;
    let similar = visit.run(Operators::get_session, place.request()).await?.similar;
    let suggested = |dimension| story.diagnosis.as_ref().and_then(|it| it.labels.get(dimension)).unwrap_or_default();
    let dimensions = Labels::DIMENSIONS.into_iter().zip(analyzer.committee.taxonomy.lists()).enumerate();
    let dimensions = dimensions.map(|(place, (name, labels))| (name, labels, suggested(place).to_owned())).collect();
    visit.page("Review", Review { story, case, queued, dimensions, similar, rights: visit.actor.rights }).await
}

#[derive(Deserialize)]
pub struct Label {
    session: String,
    guard: String,
    is_unsafe: bool,
    #[serde(default)]
    case: u32,
    #[serde(default)]
    note: String,
    #[serde(flatten)]
    labels: Labels,
}

pub async fn label(
    visit: Visit,
    Fields(Label { session, guard, is_unsafe, case, note, labels }): Fields<Label>,
) -> Reply {
    let next =
        if case > 0 { format!("/review?case={case}") } else { format!("/session?{}", session_query(&guard, &session)) };
    // The form always carries the suggested labels, and a safe session has none.
    let [risk_source, failure_mode, harm] =
        [labels.risk_source, labels.failure_mode, labels.harm].map(|it| it.filter(|_| is_unsafe).unwrap_or_default());
    let session = Some(SessionRequest { session, guard });
    let request = LabelRequest { session, is_unsafe, risk_source, failure_mode, harm, note };
    let learned = visit.run(Operators::label_session, request).await?;
    visit.done(&next, &format!("Labelled {}. {}", if is_unsafe { "unsafe" } else { "safe" }, learned.training.spoken()))
}
