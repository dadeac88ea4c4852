//! A call, from its request to the verdict. In the modern era one call can take several requests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use callwarden_client::{Ask, Call, Options, Outcome, Session, ToolResult};
use serde_json::value::RawValue;
use tokio::sync::mpsc::Sender;
use tokio_util::sync::CancellationToken;

use crate::Proxy;
use crate::ask::{self, Answer};
use crate::json::Object;
use crate::link::{Link, Route};
use crate::message::{self, Fault, INVALID_PARAMS, Id, Message, error_result};

/// After this, a call that the client sends again is a new one.
const PAUSE: Duration = Duration::from_secs(15 * 60);
const INPUT: [&str; 2] = ["requestState", "inputResponses"];
const REFUSAL: &str = "callwarden held this call, and the user refused it. Go on without it.";

/// A call that the guard has let through.
#[derive(Clone)]
pub struct Running {
    pub id: String,
    digest: blake3::Hash,
    reduced: Option<String>,
}

impl Running {
    /// The server wants input. The request that brings it continues this call, once.
    pub fn pause(self, proxy: &Proxy, state: Option<&str>) {
        let paused = Paused { id: self.id, since: Instant::now(), stage: Stage::Running(self.reduced) };
        proxy.paused.insert(key(self.digest, state), paused);
    }
}

/// It is kept here and not in `requestState`, so a client can neither forge it nor use it twice.
#[derive(Clone)]
pub struct Paused {
    id: String,
    since: Instant,
    stage: Stage,
}

#[derive(Clone)]
enum Stage {
    /// With the input that the request had for the server.
    Asked(Ask, Object),
    /// With its reduced arguments.
    Running(Option<String>),
}

fn key(digest: blake3::Hash, state: Option<&str>) -> blake3::Hash {
    blake3::keyed_hash(digest.as_bytes(), state.unwrap_or_default().as_bytes())
}

/// A request that waits for its verdict. If it is dropped, the server never sees it.
pub struct Waiting {
    claim: Claim,
    pub message: Message,
    cancelled: CancellationToken,
    /// For a request with none of its own.
    pub traceparent: Option<String>,
}

struct Claim {
    link: Arc<Link>,
    id: Id,
    running: Option<Running>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.link.settle(&self.id, self.running.take());
    }
}

impl Waiting {
    pub fn new(link: Arc<Link>, id: Id, message: Message, cancelled: CancellationToken) -> Self {
        Self { claim: Claim { link, id, running: None }, message, cancelled, traceparent: None }
    }

    /// `client` takes a question for the user, in the legacy era.
    pub async fn decide(self, client: Sender<String>) -> Route {
        let Self { mut claim, message, cancelled, traceparent } = self;
        let params = message.params();
        let Some(name) = params.get::<String>("name") else {
            let fault = Fault { code: INVALID_PARAMS, reason: "a call needs a name, and each key once".into() };
            return Route::Client(fault.response(Some(&claim.id)));
        };
        let meta: Object = params.get("_meta").unwrap_or_default();
        let is_modern = message::version(&params).is_some();
        let can_ask = match is_modern {
            true => ask::is_declared(meta.get("io.modelcontextprotocol/clientCapabilities")),
            false => claim.link.can_ask.get() == Some(&true),
        };
        let proxy = &claim.link.proxy;
        let arguments = params.raw("arguments").map(RawValue::get).filter(|arguments| *arguments != "null");
        let call =
            Call { id: proxy.call_id(), tool: proxy.tool(&name), arguments_json: arguments.unwrap_or("{}").into() };
        let options = Options {
            wait: if can_ask { Duration::ZERO } else { proxy.settings.wait },
            traceparent: meta.get("traceparent").or(traceparent).unwrap_or_default(),
        };
        let digest = key(blake3::hash(name.as_bytes()), Some(&call.arguments_json));
        let mut check = Check { proxy, request: &claim.id, call, digest, options, params, is_edited: false };
        let asking = can_ask.then_some(if is_modern { Asking::Result } else { Asking::Request(&client) });
        let verdict = tokio::select! {
            biased;
            () = cancelled.cancelled() => return Route::Nowhere,
            verdict = check.verdict(asking) => verdict,
        };
        let reduced = match verdict {
            Ok(reduced) => reduced,
            Err(response) => return Route::Client(response),
        };
        let Check { call, mut params, is_edited, .. } = check;
        match reduced.clone().map(RawValue::from_string) {
            Some(Ok(arguments)) => params.set("arguments", &arguments),
            Some(Err(_)) => return Route::Client(error_result(&claim.id, "callwarden cannot reduce this call.")),
            None => {}
        }
        let message = if is_edited || reduced.is_some() { message.with("params", &params) } else { message };
        claim.running = Some(Running { id: call.id, digest, reduced });
        Route::Server(message)
    }
}

/// How a question reaches the client's user.
enum Asking<'a> {
    Request(&'a Sender<String>),
    Result,
}

struct Check<'a> {
    proxy: &'a Proxy,
    request: &'a Id,
    call: Call,
    /// Of the tool and the arguments.
    digest: blake3::Hash,
    options: Options,
    params: Object,
    is_edited: bool,
}

impl Check<'_> {
    /// The reduced arguments, if any, of a call that may run. `Err` has the client's response.
    async fn verdict(&mut self, asking: Option<Asking<'_>>) -> Result<Option<String>, String> {
        let session = self.proxy.session().await;
        let mut outcome = match session {
            Ok(session) => self.first(session).await,
            Err(error) => error.into(),
        };
        loop {
            outcome = match (outcome, &asking) {
                (Outcome::Run { reduced }, _) => return Ok(reduced),
                (Outcome::Deny(reason), _) => return Err(error_result(self.request, &reason)),
                (Outcome::Ask(ask), None) => Outcome::Deny(ask.notice()),
                (Outcome::Ask(ask), Some(Asking::Result)) => return Err(self.pause(ask)),
                (Outcome::Ask(ask), Some(Asking::Request(client))) => {
                    let answer = ask::by_request(self.proxy, client, &self.call, &ask).await;
                    self.answered(&ask, answer).await
                }
            };
        }
    }

    async fn first(&mut self, session: &Session) -> Outcome {
        let state = self.params.get::<String>("requestState");
        let continues = INPUT.iter().any(|key| self.params.raw(key).is_some());
        let paused = continues.then(|| self.proxy.paused.remove(&key(self.digest, state.as_deref()))).flatten();
        let answer = state.is_some_and(|state| ask::is_token(&state)).then(|| {
            let answer = ask::in_responses(self.params.get("inputResponses"));
            self.take_input();
            answer
        });
        let Some(Paused { id, stage, .. }) = paused.filter(|paused| paused.since.elapsed() < PAUSE) else {
            return session.check(self.call.clone(), &self.options).await;
        };
        self.call.id = id;
        match stage {
            Stage::Running(reduced) => Outcome::Run { reduced },
            Stage::Asked(ask, input) => {
                INPUT
                    .iter()
                    .filter_map(|key| Some((key, input.raw(key)?)))
                    .for_each(|(key, it)| self.params.set(key, it));
                self.answered(&ask, answer.unwrap_or(Answer::None)).await
            }
        }
    }

    fn take_input(&mut self) -> Object {
        let mut input = Object::default();
        INPUT.iter().filter_map(|key| Some((key, self.params.take(key)?))).for_each(|(key, it)| input.set(key, &it));
        self.is_edited = true;
        input
    }

    fn pause(&mut self, ask: Ask) -> String {
        let Some(token) = ask::token() else { return error_result(self.request, &ask.notice()) };
        let response = message::result(self.request, &ask::as_result(&token, &self.call, &ask));
        let stage = Stage::Asked(ask, self.take_input());
        let paused = Paused { id: self.call.id.clone(), since: Instant::now(), stage };
        self.proxy.paused.insert(key(self.digest, Some(&token)), paused);
        response
    }

    async fn answered(&self, ask: &Ask, answer: Answer) -> Outcome {
        match (answer, self.proxy.session().await) {
            (_, Err(error)) => error.into(),
            (Answer::Yes, Ok(session)) => session.confirm(self.call.clone(), ask, &self.options).await,
            (Answer::No, Ok(session)) => {
                // This takes the ask off the approval queue.
                session
                    .screen(ToolResult { call_id: self.call.id.clone(), text: REFUSAL.into(), is_error: true })
                    .await;
                Outcome::Deny(REFUSAL.into())
            }
            (Answer::None, _) => Outcome::Deny(ask.notice()),
        }
    }
}
