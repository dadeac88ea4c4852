//! Refuses foreign hosts and requests from other sites, and tells the browser to trust nothing in a page.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Console;
use super::site::Origins;
use super::visit::Fault;

const HEADERS: [(&str, &str); 8] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // Under `no-referrer`, a browser would send our own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-dns-prefetch-control", "off"),
    ("x-frame-options", "DENY"),
];

pub async fn check(State(console): State<Console>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&console.origins, &request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refusal(origins: &Origins, request: &Request) -> Option<Response> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    // HTTP/2 has the host in the target.
    let host = request.uri().authority().map(|authority| authority.as_str()).or(header("host"));
    if !host.is_some_and(|host| origins.has_host(host)) {
        let text = "The console does not answer under this name. If it should, set `analyzer.console.url`.";
        return Some((StatusCode::MISDIRECTED_REQUEST, text).into_response());
    }
    // Another port of the same host is the same site, and gets the cookie sent along.
    let signs =
        [header("origin").map(|it| origins.has_origin(it)), header("sec-fetch-site").map(|it| it == "same-origin")];
    let is_own = signs.contains(&Some(true)) && !signs.contains(&Some(false));
    let foreign =
        || Fault::new(StatusCode::FORBIDDEN, "This request did not come from the console, so nothing was changed.");
    (!request.method().is_safe() && !is_own).then(|| foreign().into_response())
}
