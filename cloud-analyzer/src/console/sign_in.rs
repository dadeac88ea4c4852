//! Links, sign-ins and their end. All of it is in the store, so any replica can take any request.
//!
//! A browser sends its cookie to every port of the host, where an agent's own server may listen. So the form token,
//! which every change needs, is never in a page: it is handed over once, and the script keeps it in the origin's storage.

use anyhow::Result;
use askama::Template;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect};
use callwarden_proto::v1::SignInLink;
use callwarden_runtime::{now, random_hex};
use serde::Deserialize;

use super::Console;
use super::visit::{Fault, Fields, Reply, Visit, read_form};
use crate::access::{self, Actor};
use crate::store::views::{HOUR, MINUTE};
use crate::{Analyzer, refusal};

const LINK_LIFETIME: u64 = 10 * MINUTE;
const LIFETIME: u64 = 12 * HOUR;

impl Analyzer {
    pub(crate) async fn sign_in_link(&self, actor: &Actor) -> Result<SignInLink> {
        let none = || refusal("this analyzer serves no console; set `analyzer.console.listen`");
        let (url, code, time) = (self.console_url.as_ref().ok_or_else(none)?, random_hex::<20>()?, now());
        self.store.add_sign_in(&self.sign_in_hash(&code), "", actor, time, time + LINK_LIFETIME).await?;
        Ok(SignInLink { url: format!("{url}enter?code={code}"), expires_ms: time + LINK_LIFETIME })
    }

    /// With the cluster's key in it, a backup that is restored with new keys lets nobody back in.
    fn sign_in_hash(&self, secret: &str) -> String {
        access::hash(&format!("{}{secret}", hex::encode(self.keys.authority)))
    }

    /// `None` once the token that the actor came with has ended.
    fn still(&self, actor: Actor) -> Option<Actor> {
        match &actor.token {
            Some(token) => self.actor(token),
            None => Some(actor),
        }
    }
}

impl Console {
    /// The hash of the browser's cookie.
    fn presented(&self, headers: &HeaderMap) -> String {
        let pairs = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        self.analyzer.sign_in_hash(pairs.find(|(name, _)| *name == self.origins.cookie).map_or("", |(_, value)| value))
    }

    pub(super) fn cookie(&self, name: &str, value: &str, lifetime: u64) -> String {
        let secure = if self.origins.is_https { "; Secure" } else { "" };
        format!("{name}={value}; Path=/; Max-Age={}; SameSite=Lax{secure}", lifetime / 1000)
    }

    async fn let_in(&self, actor: Actor) -> Reply {
        let (secret, form_token, time) = (random_hex::<32>()?, random_hex::<32>()?, now());
        let (store, hash) = (&self.analyzer.store, self.analyzer.sign_in_hash(&secret));
        store.add_sign_in(&hash, &access::hash(&form_token), &actor, time, time + LIFETIME).await?;
        store.add_change(&actor.name, "sign in to the console", "done", time).await?;
        let cookies = [
            (SET_COOKIE, self.cookie(&self.origins.cookie, &secret, LIFETIME) + "; HttpOnly"),
            (SET_COOKIE, self.cookie("callwarden-form-token", &form_token, MINUTE)),
        ];
        Ok((AppendHeaders(cookies), Redirect::to("/")).into_response())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Secrets {
    code: String,
    token: String,
    form_token: String,
    spent: bool,
}

/// Stands before every page that shows or changes anything.
pub async fn admit(State(console): State<Console>, mut request: Request, next: Next) -> Reply {
    let known = console.analyzer.store.sign_in(&console.presented(request.headers()), now()).await?;
    let Some((actor, form_token)) = known.and_then(|(actor, it)| Some((console.analyzer.still(actor)?, it))) else {
        return match request.method().is_safe() {
            true => Ok(Redirect::to("/sign-in").into_response()),
            false => Err(Fault::new(StatusCode::UNAUTHORIZED, "You are not signed in, so nothing was changed.")),
        };
    };
    if !request.method().is_safe() {
        let (parts, body) = request.into_parts();
        let form = read_form(&parts.uri, body).await?;
        let sent: Secrets = serde_urlencoded::from_bytes(&form).unwrap_or_default();
        if access::hash(&sent.form_token) != form_token {
            let text = "This browser does not hold the form token of its sign-in, so nothing was changed.";
            return Err(Fault::new(StatusCode::UNAUTHORIZED, text));
        }
        request = Request::from_parts(parts, Body::from(form));
    }
    request.extensions_mut().insert(actor);
    Ok(next.run(request).await)
}

#[derive(Template)]
#[template(path = "sign_in.html", config = "src/console/askama.toml")]
struct Form<'a> {
    fault: &'a str,
}

pub async fn form(Fields(sent): Fields<Secrets>) -> Reply {
    let fault =
        if sent.spent { "That link has been used, or has expired. Each works once, for ten minutes." } else { "" };
    Ok(Html(Form { fault }.render()?).into_response())
}

/// Redirects in either case, so that the code does not stay in the address bar.
pub async fn with_link(State(console): State<Console>, method: Method, Fields(sent): Fields<Secrets>) -> Reply {
    let analyzer = &console.analyzer;
    // A HEAD request only looks.
    if method == Method::GET
        && let Some(actor) = analyzer.store.spend_link(&analyzer.sign_in_hash(&sent.code), now()).await?
        && let Some(actor) = analyzer.still(actor)
    {
        return console.let_in(actor).await;
    }
    Ok(Redirect::to("/sign-in?spent=true").into_response())
}

pub async fn with_token(State(console): State<Console>, Fields(sent): Fields<Secrets>) -> Reply {
    let fault = "That token is unknown, expired or revoked, or is only for joining.";
    match console.analyzer.actor(&access::hash(&sent.token)) {
        Some(actor) => console.let_in(actor).await,
        None => Ok((StatusCode::UNAUTHORIZED, Html(Form { fault }.render()?)).into_response()),
    }
}

pub async fn sign_out(Visit { console, .. }: Visit, headers: HeaderMap) -> Reply {
    console.analyzer.store.delete_sign_in(&console.presented(&headers)).await?;
    Ok(([(SET_COOKIE, console.cookie(&console.origins.cookie, "", 0))], Redirect::to("/sign-in")).into_response())
}
