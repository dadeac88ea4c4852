//! Events, as hosts report them and as records store them.

use callwarden_engine::{
    Answer, Author, Call, Event, Grant, Key, Message, PathFact, Restriction, Setup, Tool, ToolResult,
};
use callwarden_proto::v1 as wire;
use callwarden_proto::v1::record::Event as Stored;

pub fn setup_from(setup: wire::Setup) -> Setup {
    let given = |text: String| Some(text).filter(|text| !text.is_empty());
    Setup {
        agent: given(setup.agent),
        parent: given(setup.parent),
        workspace: given(setup.workspace),
        context: given(setup.context),
        emergency: setup.emergency,
    }
}

/// `None` if the message does not say who wrote it.
pub fn message_from(message: wire::Message) -> Option<Message> {
    let author = match message.author() {
        wire::Author::User => Author::User,
        wire::Author::System => Author::System,
        wire::Author::Assistant => Author::Assistant,
        wire::Author::Unspecified => return None,
    };
    Some(Message { author, text: message.text, signature: message.signature })
}

pub fn tools_from(tools: Vec<wire::Tool>) -> Vec<Tool> {
    let tool = |wire::Tool { name, description, schema_json, destructive }| Tool {
        name,
        description,
        schema: schema_json,
        destructive,
    };
    tools.into_iter().map(tool).collect()
}

pub fn call_from(call: wire::Call) -> Call {
    Call { id: call.id, tool: call.tool, arguments: call.arguments_json, stored: None }
}

pub fn result_from(result: wire::ToolResult) -> ToolResult {
    ToolResult { call_id: result.call_id, text: result.text, is_error: result.is_error }
}

pub fn restriction_from(restriction: wire::Restriction) -> Restriction {
    Restriction { id: restriction.id, reason: restriction.reason, expires: restriction.expires_ms }
}

pub fn restriction_to(Restriction { id, reason, expires }: Restriction) -> wire::Restriction {
    wire::Restriction { id, reason, expires_ms: expires }
}

/// `None` for a record that is no session's event, such as a gap.
pub fn event_from(stored: Stored) -> Option<Event> {
    Some(match stored {
        Stored::Setup(setup) => Event::Setup(setup_from(setup)),
        Stored::Message(message) => Event::Message(message_from(message)?),
        Stored::Tools(list) => Event::Tools(tools_from(list.tools)),
        Stored::Call(checked) => {
            let fact = |wire::PathFact { path, real, exists }| PathFact { path, real, exists };
            Event::Call(Call {
                stored: Some(checked.paths.into_iter().map(fact).collect()),
                ..call_from(checked.call?)
            })
        }
        Stored::Result(result) => Event::Result(result_from(result)),
        Stored::Answer(answer) => Event::Answer(Answer {
            question: Key(answer.question),
            approval: answer.approval_id,
            approved: answer.approved,
            grant: (answer.grant_until_ms > 0)
                .then_some(Grant { until: answer.grant_until_ms, agent: answer.grant_agent }),
        }),
        Stored::Restriction(restriction) => Event::Restriction(restriction_from(restriction)),
        Stored::Lift(_) => Event::Lift,
        Stored::Revocation(revocation) => Event::Revocation(revocation.approval_id),
        Stored::Gap(_) => return None,
    })
}

/// The event in protocol form. A call has no decision yet.
pub fn record_event(event: Event) -> Stored {
    match event {
        Event::Setup(setup) => Stored::Setup(wire::Setup {
            agent: setup.agent.unwrap_or_default(),
            parent: setup.parent.unwrap_or_default(),
            workspace: setup.workspace.unwrap_or_default(),
            context: setup.context.unwrap_or_default(),
            emergency: setup.emergency,
        }),
        Event::Message(Message { author, text, signature }) => {
            let author = match author {
                Author::User => wire::Author::User,
                Author::System => wire::Author::System,
                Author::Assistant => wire::Author::Assistant,
            };
            Stored::Message(wire::Message { author: author.into(), text, signature })
        }
        Event::Tools(tools) => {
            let tool = |Tool { name, description, schema, destructive }| wire::Tool {
                name,
                description,
                schema_json: schema,
                destructive,
            };
            Stored::Tools(wire::ToolList { tools: tools.into_iter().map(tool).collect() })
        }
        Event::Call(Call { id, tool, arguments, stored }) => {
            let fact = |PathFact { path, real, exists }| wire::PathFact { path, real, exists };
            Stored::Call(wire::CheckedCall {
                call: Some(wire::Call { id, tool, arguments_json: arguments }),
                paths: stored.into_iter().flatten().map(fact).collect(),
                ..wire::CheckedCall::default()
            })
        }
        Event::Result(ToolResult { call_id, text, is_error }) => {
            Stored::Result(wire::ToolResult { call_id, text, is_error })
        }
        Event::Answer(answer) => Stored::Answer(wire::Answer {
            question: answer.question.0,
            approval_id: answer.approval,
            approved: answer.approved,
            grant_until_ms: answer.grant.map_or(0, |grant| grant.until),
            grant_agent: answer.grant.is_some_and(|grant| grant.agent),
        }),
        Event::Restriction(restriction) => Stored::Restriction(restriction_to(restriction)),
        Event::Lift => Stored::Lift(wire::Lift {}),
        Event::Revocation(approval_id) => Stored::Revocation(wire::Revocation { approval_id }),
    }
}
