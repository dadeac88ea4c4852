//! The web console. Its pages call the operations that the command line calls, as whoever is signed in.
//!
//! `site` says where it is served, `shield` stands before every request, `sign_in` knows who is asking, and `visit` is
//! what a page works with. All that a page shows may have been written by a stranger.

mod charts;
mod pages;
mod paging;
mod shield;
mod sign_in;
mod site;
mod story;
mod visible;
mod visit;
mod wording;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};

use self::site::Origins;
pub use self::site::Site;
use self::visit::Fault;
use crate::Analyzer;

const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/story.css"),
    include_str!("assets/pages.css")
);

#[derive(Clone)]
struct Console {
    analyzer: Arc<Analyzer>,
    origins: Arc<Origins>,
}

fn router(console: Console) -> Router {
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    pages::routes()
        .route("/sign-out", post(sign_in::sign_out))
        .route_layer(from_fn_with_state(console.clone(), sign_in::admit))
        .route("/sign-in", get(sign_in::form).post(sign_in::with_token))
        .route("/enter", get(sign_in::with_link))
        .route("/console.css", asset("text/css; charset=utf-8", STYLE))
        .route("/console.js", asset("text/javascript; charset=utf-8", include_str!("assets/console.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(async || Fault::missing("There is no such page."))
        .layer(from_fn_with_state(console.clone(), shield::check))
        .with_state(console)
}
