//! The service for agent hosts.

use std::sync::Arc;
use std::time::Duration;

use callwarden_engine::{self as engine, Event, Reply, limits, rule};
use callwarden_proto::v1::exchange_request::Request as Asked;
use callwarden_proto::v1::exchange_response::Response as Answered;
use callwarden_proto::v1::{
    ApprovalState, CheckCallRequest, CheckResultRequest, Decision, ExchangeRequest, ExchangeResponse,
    ReportMessageRequest, ReportToolsRequest, Screening, SetUpRequest, SetUpResponse, ToolScreening, Verdict,
    guard_server,
};
use callwarden_runtime::now;
use callwarden_wire as wire;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use crate::callers::Caller;
use crate::guard::{Fault, Guard, Submission};
use crate::span::{DecisionSpan, Parent};

#[derive(Clone)]
pub struct Hosts {
    pub guard: Arc<Guard>,
    pub stop: CancellationToken,
}

/// One caller's request or stream.
#[derive(Clone)]
struct Host {
    guard: Arc<Guard>,
    stop: CancellationToken,
    /// `None` if the settings do not know the caller.
    caller: Option<Arc<Caller>>,
    parent: Parent,
}

/// A call, kept so that it can be decided again after a wait.
struct Pending {
    session: String,
    event: Event,
    parent: Parent,
    wait: Duration,
}

impl Hosts {
    fn host<T>(&self, request: Request<T>) -> (Host, T) {
        let header =
            |name| request.metadata().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
        let parent = Parent { traceparent: header("traceparent"), tracestate: header("tracestate") };
        let caller = self.guard.callers.identify(&request);
        (Host { guard: self.guard.clone(), stop: self.stop.clone(), caller, parent }, request.into_inner())
    }
}

fn missing(field: &str) -> Fault {
    Fault::Invalid(format!("the request has no {field}"))
}

impl Host {
    async fn submit(&self, session: &str, event: &Event, traceparent: String) -> Result<crate::guard::Outcome, Fault> {
        let unknown = || Fault::Forbidden("the guard's settings give no role to this user or token".to_owned());
        let caller = Some(self.caller.as_deref().ok_or_else(unknown)?);
        self.guard.submit(Submission { caller, session, event, traceparent, author: "" }).await
    }

    async fn screen(&self, session: &str, event: Event) -> Result<Screening, Fault> {
        match self.submit(session, &event, String::new()).await?.reply {
            Reply::Screening(screening) => Ok(wire::screening_to(screening)),
            _ => Err(anyhow::anyhow!("the text was not screened").into()),
        }
    }

    async fn set_up(&self, request: SetUpRequest) -> Result<SetUpResponse, Fault> {
        let setup = wire::setup_from(request.setup.unwrap_or_default());
        if setup.workspace.as_ref().is_some_and(|path| !path.starts_with('/') || path.len() > 4096) {
            return Err(Fault::Invalid("the workspace must be an absolute path".to_owned()));
        }
        if [&setup.agent, &setup.context].into_iter().flatten().any(|name| name.len() > limits::NAME_BYTES) {
            return Err(Fault::Invalid(format!("a name may have at most {} bytes", limits::NAME_BYTES)));
        }
        self.submit(&request.session, &Event::Setup(setup), String::new()).await.map(|_| SetUpResponse {})
    }

    async fn message(&self, request: ReportMessageRequest) -> Result<Screening, Fault> {
        let message = request.message.and_then(wire::message_from).ok_or_else(|| missing("message with an author"))?;
        self.screen(&request.session, Event::Message(message)).await
    }

    async fn result(&self, request: CheckResultRequest) -> Result<Screening, Fault> {
        self.screen(
            &request.session,
            Event::Result(wire::result_from(request.result.ok_or_else(|| missing("result"))?)),
        )
        .await
    }

    async fn tools(&self, request: ReportToolsRequest) -> Result<ToolScreening, Fault> {
        match self.submit(&request.session, &Event::Tools(wire::tools_from(request.tools)), String::new()).await?.reply
        {
            Reply::Tools(held) => Ok(wire::held_tools_to(held)),
            _ => Err(anyhow::anyhow!("the tools were not screened").into()),
        }
    }

    fn pending(&self, request: CheckCallRequest) -> Pending {
        let own =
            (!request.traceparent.is_empty()).then(|| Parent { traceparent: request.traceparent, ..Parent::default() });
        Pending {
            session: request.session,
            event: Event::Call(wire::call_from(request.call.unwrap_or_default())),
            parent: own.unwrap_or_else(|| self.parent.clone()),
            wait: Duration::from_millis(request.wait_ms.into()),
        }
    }

    /// Never fails: whatever goes wrong is a denial that says so.
    async fn decide(&self, call: &Pending) -> Decision {
        let (span, started) = (DecisionSpan::start(&call.parent, &call.session, &call.event), Instant::now());
        let outcome = self.submit(&call.session, &call.event, span.traceparent(&call.parent)).await;
        let decided = outcome.and_then(|outcome| Ok((outcome.decision.ok_or_else(|| missing("call"))?, outcome.agent)));
        let (decision, agent) = decided.unwrap_or_else(|fault| {
            let rule = match fault {
                Fault::Invalid(_) => rule::INVALID_CALL,
                Fault::Forbidden(_) => rule::ROLE,
                Fault::Failed(_) => {
                    tracing::error!("denied a call that could not be decided: {fault}");
                    rule::GUARD_FAILURE
                }
            };
            let refusal =
                engine::Decision::refusal(rule, format!("The call cannot be checked: {fault}. Tell the user."));
            (self.guard.policies.active().stamp(refusal), None)
        });
        span.end(&decision, agent);
        crate::metrics::decided(&decision, started.elapsed());
        decision
    }

    /// Waits for a person, and then decides the call again. If the wait ends first, the ask stands.
    async fn wait_out(&self, call: &Pending, mut decision: Decision) -> Decision {
        let end = Instant::now() + call.wait;
        while decision.verdict() == Verdict::Ask && Instant::now() < end {
            // Made before the look, so that an answer between the two is not missed.
            let answered = self.guard.answered.notified();
            let Ok(Some((approval, _))) = self.guard.store.approval(&decision.approval_id, now()) else { break };
            if approval.state() != ApprovalState::Waiting {
                decision = self.decide(call).await;
                if decision.approval_id == approval.id {
                    break;
                }
                continue;
            }
            let left = Duration::from_millis(approval.expires_ms.saturating_sub(now()) + 1).min(call.wait);
            tokio::select! {
                () = answered => {}
                () = sleep_until(end.min(Instant::now() + left)) => {}
                () = self.stop.cancelled() => break,
            }
        }
        decision
    }

    async fn converse(
        self,
        mut requests: Streaming<ExchangeRequest>,
        replies: mpsc::Sender<Result<ExchangeResponse, Status>>,
    ) {
        while let Some(next) = self.stop.run_until_cancelled(requests.message()).await.and_then(Result::transpose) {
            let ExchangeRequest { tag, request } = match next {
                Ok(request) => request,
                Err(status) => return drop(replies.send(Err(status)).await),
            };
            let reply = move |response| Ok(ExchangeResponse { tag, response: Some(response) });
            let response = match request {
                Some(Asked::SetUp(request)) => self.set_up(request).await.map(Answered::SetUp),
                Some(Asked::Message(request)) => self.message(request).await.map(Answered::Message),
                Some(Asked::Tools(request)) => self.tools(request).await.map(Answered::Tools),
                Some(Asked::Result(request)) => self.result(request).await.map(Answered::Result),
                Some(Asked::Call(request)) => {
                    let call = self.pending(request);
                    let decision = self.decide(&call).await;
                    if decision.verdict() == Verdict::Ask && !call.wait.is_zero() {
                        let (host, replies) = (self.clone(), replies.clone());
                        tokio::spawn(async move {
                            tokio::select! {
                                decision = host.wait_out(&call, decision) => drop(replies.send(reply(Answered::Call(decision))).await),
                                // Nobody is left to run the call, so its approval must not be used up.
                                () = replies.closed() => {}
                            }
                        });
                        continue;
                    }
                    Ok(Answered::Call(decision))
                }
                None => Err(missing("operation that this guard knows")),
            };
            if replies.send(reply(response.unwrap_or_else(|fault| Answered::Error(fault.to_string())))).await.is_err() {
                return;
            }
        }
    }
}

#[tonic::async_trait]
impl guard_server::Guard for Hosts {
    type ExchangeStream = ReceiverStream<Result<ExchangeResponse, Status>>;

    async fn set_up(&self, request: Request<SetUpRequest>) -> Result<Response<SetUpResponse>, Status> {
        let (host, request) = self.host(request);
        Ok(host.set_up(request).await?.into())
    }

    async fn report_message(&self, request: Request<ReportMessageRequest>) -> Result<Response<Screening>, Status> {
        let (host, request) = self.host(request);
        Ok(host.message(request).await?.into())
    }

    async fn report_tools(&self, request: Request<ReportToolsRequest>) -> Result<Response<ToolScreening>, Status> {
        let (host, request) = self.host(request);
        Ok(host.tools(request).await?.into())
    }

    async fn check_call(&self, request: Request<CheckCallRequest>) -> Result<Response<Decision>, Status> {
        let (host, request) = self.host(request);
        let call = host.pending(request);
        let decision = host.decide(&call).await;
        Ok(host.wait_out(&call, decision).await.into())
    }

    async fn check_result(&self, request: Request<CheckResultRequest>) -> Result<Response<Screening>, Status> {
        let (host, request) = self.host(request);
        Ok(host.result(request).await?.into())
    }

    async fn exchange(
        &self,
        request: Request<Streaming<ExchangeRequest>>,
    ) -> Result<Response<Self::ExchangeStream>, Status> {
        let (host, requests) = self.host(request);
        let (replies, stream) = mpsc::channel(256);
        tokio::spawn(host.converse(requests, replies));
        Ok(ReceiverStream::new(stream).into())
    }
}
