//! What a person does about held calls: `approvals`, `approve`, `reject`, `grants`, `revoke`, `lift`.

use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use callwarden_engine::excerpt;
use callwarden_proto::v1::answer_approval_request::Grant;
use callwarden_proto::v1::list_approvals_request::Filter;
use callwarden_proto::v1::{AnswerApprovalRequest, Approval, LiftRequest, ListApprovalsRequest, RevokeGrantRequest};
use callwarden_runtime::Home;
use serde_json::{Value as Json, json};

use crate::output::{self, Format, line, time};
use crate::remote::{self, reply};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the calls that wait for a person
    Approvals {
        /// Also list those that were answered or have expired
        #[arg(long)]
        all: bool,
    },
    /// Let a waiting call run: exactly that call, once, unless a flag grants more
    Approve {
        /// An approval id, as `approvals` prints it
        id: String,
        /// Grant the same flow (tool, receivers and objections) for the rest of the session
        #[arg(long, conflicts_with = "until")]
        session: bool,
        /// Grant the same flow in all of the agent's sessions until a date or time in UTC, or for a span such as 8h
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        until: Option<u64>,
    },
    /// Deny a waiting call
    Reject {
        /// An approval id, as `approvals` prints it
        id: String,
    },
    /// List the grants in force
    Grants,
    /// End a grant
    Revoke {
        /// The id of the approval that it came with, as `grants` prints it
        id: String,
    },
    /// Lift the restrictions on a session and its sub-agents
    Lift {
        /// The session's name, as `log` prints it
        session: String,
    },
}

fn moment(text: &str) -> Result<u64, String> {
    let time =
        humantime::parse_rfc3339_weak(text).or_else(|_| humantime::parse_rfc3339_weak(&format!("{text} 00:00:00")));
    let time = time.ok().or_else(|| SystemTime::now().checked_add(humantime::parse_duration(text).ok()?));
    let millis = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok());
    millis.ok_or_else(|| "expected a date (2030-01-31), a time (2030-01-31T18:00:00Z) or a span (8h, 7d)".to_owned())
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<ExitCode> {
    let mut guard = remote::guard(home).await?;
    let changed = |approval: Approval, what: &str| match format {
        Format::Json => output::json(&as_json(&approval)),
        Format::Text => line(format!(
            "{what} {}: {} in session {}.{}",
            approval.id,
            approval.tool,
            approval.session,
            grant(&approval)
        )),
    };
    let (filter, if_none) = match command {
        Command::Approvals { all: false } => (Filter::Waiting, "No call is waiting."),
        Command::Approvals { all: true } => (Filter::All, "No call has asked for approval."),
        Command::Grants => (Filter::Grants, "No grant is in force."),
        Command::Approve { id, session, until } => {
            let grant = until.map(Grant::UntilMs).or(session.then_some(Grant::Session(true)));
            let approval = reply(guard.answer_approval(AnswerApprovalRequest { id, approve: true, grant })).await?;
            return changed(approval, "Approved").map(|()| ExitCode::SUCCESS);
        }
        Command::Reject { id } => {
            let approval =
                reply(guard.answer_approval(AnswerApprovalRequest { id, approve: false, grant: None })).await?;
            return changed(approval, "Rejected").map(|()| ExitCode::SUCCESS);
        }
        Command::Revoke { id } => {
            let approval = reply(guard.revoke_grant(RevokeGrantRequest { id })).await?;
            return changed(approval, "Revoked the grant of").map(|()| ExitCode::SUCCESS);
        }
        Command::Lift { session } => {
            let lifted = reply(guard.lift_restrictions(LiftRequest { session: session.clone() })).await?.lifted;
            match (format, lifted) {
                (Format::Json, _) => output::json(&json!({"session": session, "lifted": lifted}))?,
                (Format::Text, 0) => line(format!("Session {session} had no restriction."))?,
                (Format::Text, _) => line(format!("Lifted the restrictions on session {session}."))?,
            }
            return Ok(ExitCode::SUCCESS);
        }
    };
    let approvals = reply(guard.list_approvals(ListApprovalsRequest { filter: filter.into() })).await?.approvals;
    if approvals.is_empty() && format == Format::Text {
        output::note(if_none);
    }
    approvals.iter().try_for_each(|approval| {
        if format == Format::Json { output::json(&as_json(approval)) } else { as_text(approval) }
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn state(approval: &Approval) -> String {
    approval.state().as_str_name().trim_start_matches("APPROVAL_STATE_").to_lowercase()
}

fn grant(approval: &Approval) -> String {
    match (approval.grant_until_ms, approval.grant_agent) {
        (0, _) => String::new(),
        (_, false) => " The flow is granted for the session.".to_owned(),
        (until, true) => format!(" The flow is granted to the agent until {}.", time(until)),
    }
}

pub fn as_json(approval: &Approval) -> Json {
    let until = approval.grant_agent.then(|| time(approval.grant_until_ms));
    json!({
        "id": approval.id,
        "state": state(approval),
        "session": approval.session,
        "tool": approval.tool,
        "arguments": output::arguments(&approval.arguments_json),
        "question": approval.question,
        "expires": time(approval.expires_ms),
        "grant": (approval.grant_until_ms > 0).then(|| json!({"scope": if approval.grant_agent { "agent" } else { "session" }, "until": until})),
    })
}

fn as_text(approval: &Approval) -> Result<()> {
    let Approval { id, session, tool, arguments_json, question, expires_ms, .. } = approval;
    let end = if approval.grant_until_ms > 0 { grant(approval) } else { format!(" Expires {}.", time(*expires_ms)) };
    line(format!("{id}  {}  session {session}.{end}", state(approval)))?;
    let rest = if arguments_json.len() > 2_000 {
        format!(" (`callwarden explain {id}` shows all of it)")
    } else {
        String::new()
    };
    line(format!("    {tool} {}{rest}", excerpt(arguments_json, 2_000)))?;
    line(format!("    {question}"))
}
