//! One session.

use askama::Template;
use callwarden_proto::v1::fleet_server::Fleet as _;

use crate::access::Rights;
use crate::console::story::text::Piece;
use crate::console::story::{Place, Story};
use crate::console::visit::{Fields, Reply, Visit};
use crate::console::wording::{Count, Name, Time, delivered, session_query};
use crate::service::Operators;

#[derive(Template)]
#[template(path = "session.html", config = "src/console/askama.toml")]
struct Session {
    story: Story,
    rights: Rights,
}

pub async fn page(visit: Visit, Fields(place): Fields<Place>) -> Reply {
    let story = Story::load(&visit, &place).await?;
    visit.page("Sessions", Session { story, rights: visit.actor.rights }).await
}

pub async fn lift(visit: Visit, Fields(place): Fields<Place>) -> Reply {
    let delivery = visit.run(Operators::lift_restrictions, place.request()).await?;
    let next = format!("/session?{}", session_query(&place.guard, &place.session));
    visit.done(&next, &delivered("Lifted the restrictions.", delivery))
}

pub async fn erase(visit: Visit, Fields(place): Fields<Place>) -> Reply {
    let delivery = visit.run(Operators::erase_session, place.request()).await?;
    visit.done("/sessions", &delivered("Erased the session.", delivery))
}
