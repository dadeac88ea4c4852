//! One client's exchange with the server, on any transport: where each message goes, and in what form.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::call::{Running, Waiting};
use crate::message::{Fault, INTERNAL_ERROR, Id, Message, error};
use crate::screen::{self, Expected};
use crate::{Proxy, ask};

pub enum Route {
    Server(Message),
    Client(String),
    Nowhere,
}

pub enum Admission {
    Now(Route),
    Refused(String),
    /// A call, which must not hold up the messages after it.
    Later(Waiting),
}

enum Request {
    /// The server has not seen it.
    Waiting(CancellationToken),
    /// Kept after a cancellation too, so that a late result cannot pass for the answer to another request.
    Sent(Expected),
}

pub struct Link {
    pub proxy: Arc<Proxy>,
    requests: Mutex<HashMap<Id, Request>>,
    /// Set by the legacy era's handshake: whether the client can ask its user.
    pub can_ask: OnceLock<bool>,
    /// The client was given a tool list that the guard had not seen.
    pub has_stale_tools: Notify,
}

impl Link {
    pub fn new(proxy: Arc<Proxy>) -> Arc<Self> {
        Arc::new(Self { proxy, requests: Mutex::default(), can_ask: OnceLock::new(), has_stale_tools: Notify::new() })
    }

    fn requests(&self) -> MutexGuard<'_, HashMap<Id, Request>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn admit(self: &Arc<Self>, message: Message) -> Admission {
        let Some(id) = message.request_id().cloned() else {
            if message.is("tools/call") {
                return Admission::Refused(Fault::invalid("a call needs an id").response(None));
            }
            let is_ours = ask::takes(&self.proxy, &message) || message.cancels().is_some_and(|id| self.cancel(&id));
            return Admission::Now(if is_ours { Route::Nowhere } else { Route::Server(message) });
        };
        let mut requests = self.requests();
        let Entry::Vacant(entry) = requests.entry(id.clone()) else {
            return Admission::Refused(Fault::invalid("an unanswered request has the same id").response(Some(&id)));
        };
        if message.is("tools/call") {
            let cancelled = CancellationToken::new();
            entry.insert(Request::Waiting(cancelled.clone()));
            return Admission::Later(Waiting::new(self.clone(), id, message, cancelled));
        }
        if message.is("initialize") {
            self.can_ask.get_or_init(|| ask::is_declared(message.params().get("capabilities")));
        }
        entry.insert(Request::Sent(Expected::of(&self.proxy, &message)));
        Admission::Now(Route::Server(message))
    }

    /// Returns whether the request was still waiting.
    fn cancel(&self, id: &Id) -> bool {
        let requests = self.requests();
        let Some(Request::Waiting(cancelled)) = requests.get(id) else { return false };
        cancelled.cancel();
        true
    }

    /// Ends a call's wait. With `running`, the server is about to get it.
    pub fn settle(&self, id: &Id, running: Option<Running>) {
        match running {
            Some(running) => self.requests().insert(id.clone(), Request::Sent(Expected::Call(running))),
            None => self.requests().remove(id),
        };
    }

    pub async fn receive(&self, message: Message) -> Route {
        if message.method.is_some() {
            return screen::unasked(&self.proxy, message).await;
        }
        let expected = match &message.id {
            Some(id) => self.answered(id),
            None => message.fields.raw("error").map(|_| Expected::Other),
        };
        match expected {
            Some(expected) => Route::Client(screen::response(self, expected, message).await),
            None => {
                tracing::warn!("dropped a response from the server that answers no request");
                Route::Nowhere
            }
        }
    }

    fn answered(&self, id: &Id) -> Option<Expected> {
        let mut requests = self.requests();
        let is_sent = matches!(requests.get(id)?, Request::Sent(_));
        match is_sent.then(|| requests.remove(id))?? {
            Request::Sent(expected) => Some(expected),
            Request::Waiting(_) => None,
        }
    }

    /// After a message from the server that cannot be read: an error for each request that it may have answered.
    pub fn abandon(&self, reason: &str) -> Vec<String> {
        let reason = format!("callwarden cannot read the server's answer: {reason}.");
        let is_due =
            |request: &Request| matches!(request, Request::Sent(expected) if !matches!(expected, Expected::End));
        let mut requests = self.requests();
        requests
            .extract_if(|_, request| is_due(request))
            .map(|(id, _)| error(Some(&id), INTERNAL_ERROR, &reason))
            .collect()
    }
}
