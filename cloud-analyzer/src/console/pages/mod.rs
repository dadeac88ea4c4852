//! One file for each page, with the changes that can be made from it.

mod approvals;
mod changes;
mod editor;
mod fleet;
mod judges;
mod overview;
mod period;
mod policy;
mod proposals;
mod review;
mod rules;
mod session;
mod sessions;

use axum::Router;
use axum::routing::{get, post};

use super::Console;

pub(super) fn routes() -> Router<Console> {
    Router::new()
        .route("/", get(overview::page))
        .route("/sessions", get(sessions::page))
        .route("/sessions.csv", get(sessions::export))
        .route("/session", get(session::page))
        .route("/session/lift", post(session::lift))
        .route("/session/erase", post(session::erase))
        .route("/approvals", get(approvals::page))
        .route("/approvals/answer", post(approvals::answer))
        .route("/approvals/revoke", post(approvals::revoke))
        .route("/review", get(review::page))
        .route("/review/label", post(review::label))
        .route("/policy", get(policy::page))
        .route("/policy/version", get(policy::version))
        .route("/policy/roll-back", post(policy::roll_back))
        .route("/policy/promote", post(policy::promote))
        .route("/policy/retire", post(policy::retire))
        .route("/policy/editor", get(editor::page).post(editor::submit))
        .route("/policy/editor/check", post(editor::check))
        .route("/policy/proposals", get(proposals::page).post(proposals::decide))
        .route("/policy/rules", get(rules::page))
        .route("/fleet", get(fleet::page))
        .route("/fleet/label", post(fleet::label))
        .route("/fleet/revoke", post(fleet::revoke))
        .route("/fleet/quarantine", get(fleet::quarantines).post(fleet::quarantine))
        .route("/judges", get(judges::page))
        .route("/changes", get(changes::page))
}
