//! One caller's requests. Each is staged first and answered after the commit, so that several can share one.

use std::sync::Arc;
use std::time::Duration;

use callwarden_engine::{self as engine, Event, Reply, limits, rule};
use callwarden_proto::v1::exchange_request::Request as Asked;
use callwarden_proto::v1::exchange_response::Response as Answered;
use callwarden_proto::v1::{ApprovalState, Decision, SetUpRequest, SetUpResponse, Verdict};
use callwarden_runtime::now;
use callwarden_wire as wire;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::callers::Caller;
use crate::guard::{Fault, Guard, Outcome, Submission};
use crate::span::{DecisionSpan, Parent};

pub struct Service {
    pub guard: Arc<Guard>,
    pub stop: CancellationToken,
}

#[derive(Clone)]
pub struct Host {
    pub service: Arc<Service>,
    /// `None` if the settings do not know the caller.
    pub caller: Option<Arc<Caller>>,
    pub parent: Parent,
}

/// A call, kept so that it can be decided again after a wait.
pub struct Pending {
    session: String,
    event: Event,
    parent: Parent,
    wait: Duration,
}

/// A request that has been handled, and may not be answered yet.
pub struct Staged {
    outcome: Result<Outcome, Fault>,
    kind: Kind,
}

impl Staged {
    /// The event before it was another session's.
    pub fn follows_another(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|outcome| outcome.follows_another)
    }
}

#[expect(clippy::large_enum_variant, reason = "most are calls, which a box would slow")]
enum Kind {
    SetUp,
    Message,
    Tools,
    Result,
    Call(Pending, DecisionSpan, Instant),
}

#[expect(clippy::large_enum_variant, reason = "nearly all are answers, which a box would slow")]
pub enum Finished {
    Answer(Result<Answered, Fault>),
    /// An ask whose caller wants to wait for a person.
    Waiting(Box<Pending>, Box<Decision>),
}

fn missing(field: &str) -> Fault {
    Fault::Invalid(format!("the request has no {field}"))
}

fn setup(request: &mut SetUpRequest) -> Result<Event, Fault> {
    let setup = wire::setup_from(request.setup.take().unwrap_or_default());
    if setup.workspace.as_ref().is_some_and(|path| !path.starts_with('/') || path.len() > 4096) {
        return Err(Fault::Invalid("the workspace must be an absolute path of at most 4096 bytes".to_owned()));
    }
    if [&setup.agent, &setup.context].into_iter().flatten().any(|name| name.len() > limits::NAME_BYTES) {
        return Err(Fault::Invalid(format!("a name may have at most {} bytes", limits::NAME_BYTES)));
    }
    Ok(Event::Setup(setup))
}

impl Host {
    async fn submit(&self, session: &str, event: &Event, traceparent: String) -> Result<Outcome, Fault> {
        let unknown = || Fault::Forbidden("the guard's settings give no role to this user or token".to_owned());
        let caller = Some(self.caller.as_deref().ok_or_else(unknown)?);
        self.service.guard.submit(Submission { caller, session, event, traceparent, author: "" }).await
    }

    pub async fn stage(&self, request: Option<Asked>) -> Staged {
        let (kind, event, session) = match request {
            Some(Asked::Call(request)) => {
                let own = Some(request.traceparent).filter(|own| !own.is_empty());
                let parent =
                    own.map_or_else(|| self.parent.clone(), |traceparent| Parent { traceparent, ..Parent::default() });
                let (event, wait) = (
                    Event::Call(wire::call_from(request.call.unwrap_or_default())),
                    Duration::from_millis(request.wait_ms.into()),
                );
                return self.stage_call(Pending { session: request.session, event, parent, wait }).await;
            }
            Some(Asked::SetUp(mut request)) => (Kind::SetUp, setup(&mut request), request.session),
            Some(Asked::Message(request)) => {
                let message =
                    request.message.and_then(wire::message_from).ok_or_else(|| missing("message with an author"));
                (Kind::Message, message.map(Event::Message), request.session)
            }
            Some(Asked::Tools(request)) => {
                (Kind::Tools, Ok(Event::Tools(wire::tools_from(request.tools))), request.session)
            }
            Some(Asked::Result(request)) => (
                Kind::Result,
                request.result.map(wire::result_from).map(Event::Result).ok_or_else(|| missing("result")),
                request.session,
            ),
            None => (Kind::SetUp, Err(missing("operation that this guard knows")), String::new()),
        };
        Staged { kind, outcome: async { self.submit(&session, &event?, String::new()).await }.await }
    }

    async fn stage_call(&self, call: Pending) -> Staged {
        let (span, started) = (DecisionSpan::start(&call.parent), Instant::now());
        let outcome = self.submit(&call.session, &call.event, span.traceparent(&call.parent)).await;
        Staged { outcome, kind: Kind::Call(call, span, started) }
    }

    /// Commits the event, unless another request has. A call never fails: whatever goes wrong is a denial that says so.
    pub fn finish(&self, Staged { outcome, kind }: Staged) -> Finished {
        let guard = &self.service.guard;
        let outcome = outcome.and_then(|outcome| Ok(guard.store.commit(&outcome.ticket).map(|()| outcome)?));
        guard.recorded.notify_one();
        if let Err(fault @ Fault::Failed(_)) = &outcome {
            *crate::store::lock(&guard.failure) = (now(), fault.to_string());
        }
        let Kind::Call(call, span, started) = kind else {
            return Finished::Answer(outcome.and_then(|outcome| match (kind, outcome.reply) {
                (Kind::SetUp, _) => Ok(Answered::SetUp(SetUpResponse {})),
                (Kind::Message, Reply::Screening(screening)) => Ok(Answered::Message(wire::screening_to(screening))),
                (Kind::Result, Reply::Screening(screening)) => Ok(Answered::Result(wire::screening_to(screening))),
                (Kind::Tools, Reply::Tools(held)) => Ok(Answered::Tools(wire::held_tools_to(held))),
                _ => Err(anyhow::anyhow!("the text was not screened").into()),
            }));
        };
        let decided = outcome.and_then(|outcome| Ok((outcome.decision.ok_or_else(|| missing("call"))?, outcome.agent)));
        let (decision, agent) = decided.unwrap_or_else(|fault| (guard.policies.active().stamp(refusal(&fault)), None));
        span.end(&call.session, &call.event, &decision, agent);
        crate::metrics::decided(&decision, started.into_std());
        match decision.verdict() {
            Verdict::Ask if !call.wait.is_zero() => Finished::Waiting(call.into(), decision.into()),
            _ => Finished::Answer(Ok(Answered::Call(decision))),
        }
    }

    /// Waits for a person, and then decides the call again. If the wait ends first, the ask stands.
    pub async fn wait_out(&self, mut call: Pending, mut decision: Decision) -> Result<Answered, Fault> {
        let (Service { guard, stop }, end) = (&*self.service, Instant::now() + call.wait);
        while Instant::now() < end {
            // Made before the look, so that an answer between the two is not missed.
            let answered = guard.answered.notified();
            let Ok(Some((approval, _))) = guard.store.approval(&decision.approval_id, now()) else { break };
            if approval.state() != ApprovalState::Waiting {
                (call, decision) = match self.finish(self.stage_call(call).await) {
                    Finished::Answer(answer) => return answer,
                    Finished::Waiting(call, decision) => (*call, *decision),
                };
                if decision.approval_id == approval.id {
                    break;
                }
                continue;
            }
            let left = Duration::from_millis(approval.expires_ms.saturating_sub(now()) + 1).min(call.wait);
            tokio::select! {
                () = answered => {}
                () = sleep_until(end.min(Instant::now() + left)) => {}
                () = stop.cancelled() => break,
            }
        }
        Ok(Answered::Call(decision))
    }
}

fn refusal(fault: &Fault) -> engine::Decision {
    let rule = match fault {
        Fault::Invalid(_) => rule::INVALID_CALL,
        Fault::Forbidden(_) => rule::ROLE,
        Fault::Busy(_) => rule::GUARD_BUSY,
        Fault::Failed(_) => {
            tracing::error!("denied a call that could not be decided: {fault}");
            rule::GUARD_FAILURE
        }
    };
    engine::Decision::refusal(rule, format!("The call cannot be checked: {fault}. Tell the user."))
}
