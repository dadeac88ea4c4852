//! The OpenTelemetry span of one decision. It names the call and the verdict, and holds no content.

use callwarden_engine::{Event, limits};
use callwarden_proto::v1::Decision;
use callwarden_runtime::telemetry;
use callwarden_wire::verdict_from;
use opentelemetry::KeyValue;
use opentelemetry::trace::{Span, SpanBuilder, SpanKind, Status};

/// The caller's W3C trace context.
#[derive(Clone, Default)]
pub struct Parent {
    pub traceparent: String,
    pub tracestate: String,
}

pub struct DecisionSpan(Option<Box<opentelemetry_sdk::trace::Span>>);

impl DecisionSpan {
    pub fn start(parent: &Parent) -> Self {
        Self(telemetry::tracer().map(|tracer| {
            let builder = SpanBuilder::from_name("decide").with_kind(SpanKind::Server);
            let parent = telemetry::context_of(&parent.traceparent, &parent.tracestate);
            builder
                .with_attributes([KeyValue::new("gen_ai.operation.name", "execute_tool")])
                .start_with_context(tracer, &parent)
                .into()
        }))
    }

    /// While export is off it is the caller's own, so that the analyzer's spans still join the agent's trace.
    pub fn traceparent(&self, parent: &Parent) -> String {
        let own = self.0.as_ref().map(|span| telemetry::traceparent_of(span.span_context()));
        own.unwrap_or_else(|| telemetry::checked(&parent.traceparent))
    }

    pub fn end(self, session: &str, event: &Event, decision: &Decision, agent: Option<String>) {
        let Some(mut span) = self.0 else { return };
        span.set_attributes([
            KeyValue::new("callwarden.verdict", verdict_from(decision.verdict()).to_string()),
            KeyValue::new("callwarden.rule", decision.rule.clone()),
            KeyValue::new("callwarden.policy.version", decision.policy_version.cast_signed()),
            KeyValue::new("callwarden.policy.digest", decision.policy_digest.clone()),
            KeyValue::new("callwarden.decision.id", decision.id.clone()),
            KeyValue::new("callwarden.level", decision.level.clone()),
        ]);
        span.set_attributes(agent.map(|agent| KeyValue::new("gen_ai.agent.name", agent)));
        let observed = (decision.observed != 0).then(|| verdict_from(decision.observed()).to_string());
        span.set_attributes(observed.map(|verdict| KeyValue::new("callwarden.observed_verdict", verdict)));
        // A denial is the guard at work. Only a decision that it could not make is an error.
        if decision.id.is_empty() {
            span.set_attribute(KeyValue::new("error.type", decision.rule.clone()));
            span.set_status(Status::error(decision.rule.clone()));
        } else if let Event::Call(call) = event {
            // Only now, since the call may have been refused for a secret in one of these.
            let name = |name: &str| name[..name.floor_char_boundary(limits::NAME_BYTES)].to_owned();
            span.update_name(format!("decide {}", name(&call.tool)));
            span.set_attributes([
                KeyValue::new("gen_ai.tool.name", name(&call.tool)),
                KeyValue::new("gen_ai.conversation.id", name(session)),
            ]);
            span.set_attributes((!call.id.is_empty()).then(|| KeyValue::new("gen_ai.tool.call.id", name(&call.id))));
        }
        span.end();
    }
}
