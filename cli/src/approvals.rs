//! What a person does about held calls: `approvals`, `approve`, `reject`, `grants`, `revoke`, `lift`.

use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use callwarden_engine::excerpt;
use callwarden_proto::v1::list_approvals_request::Filter;
use callwarden_proto::v1::ruling::Grant;
use callwarden_proto::v1::{
    Approval, ApprovalState, LiftRequest, ListApprovalsRequest, RevokeGrantRequest, Ruling, SessionRequest,
};
use callwarden_runtime::{Home, Tier};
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
        /// Those of every guard, though this home has a guard of its own
        #[arg(long)]
        fleet: bool,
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
        /// The id of another guard that has the session
        #[arg(long)]
        guard: Option<String>,
    },
}

pub fn moment(text: &str) -> Result<u64, String> {
    let time =
        humantime::parse_rfc3339_weak(text).or_else(|_| humantime::parse_rfc3339_weak(&format!("{text} 00:00:00")));
    let time = time.ok().or_else(|| SystemTime::now().checked_add(humantime::parse_duration(text).ok()?));
    let millis = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok());
    millis.ok_or_else(|| "expected a date (2030-01-31), a time (2030-01-31T18:00:00Z) or a span (8h, 7d)".to_owned())
}

/// Commands go to the home's own guard. They go to the analyzer if there is none, or if they name another guard.
fn is_central(home: &Home, names_fleet: bool) -> bool {
    names_fleet
        || remote::address().is_some()
        || (!home.state(Tier::Guard).exists() && home.state(Tier::Analyzer).exists())
}

pub async fn run(home: &Home, format: Format, command: Command) -> Result<ExitCode> {
    let ruling = |approval_id, approve, grant| Ruling { approval_id, approve, grant, author: String::new() };
    match command {
        Command::Approvals { all: false, fleet } => {
            list(home, format, Filter::Waiting, fleet, "No call is waiting.").await?
        }
        Command::Approvals { fleet, .. } => {
            list(home, format, Filter::All, fleet, "No call has asked for approval.").await?
        }
        Command::Grants => list(home, format, Filter::Grants, false, "No grant is in force.").await?,
        Command::Approve { id, session, until } => {
            let grant = until.map(Grant::UntilMs).or(session.then_some(Grant::Session(true)));
            answer(home, format, ruling(id, true, grant), "Approved").await?;
        }
        Command::Reject { id } => answer(home, format, ruling(id, false, None), "Rejected").await?,
        Command::Revoke { id } => {
            let (request, central) = (RevokeGrantRequest { id: id.clone() }, is_central(home, id.contains('/')));
            let approval = match central {
                true => reply(remote::fleet(home).await?.revoke_grant(request)).await?,
                false => reply(remote::guard(home).await?.revoke_grant(request)).await?,
            };
            changed(format, &approval, "Revoked the grant of", approval.grant_until_ms > 0)?;
        }
        Command::Lift { session, guard } if is_central(home, guard.is_some()) => {
            let request = SessionRequest { session: session.clone(), guard: guard.unwrap_or_default() };
            let delivery = reply(remote::fleet(home).await?.lift_restrictions(request)).await?;
            crate::fleet::delivered(format, &format!("Lifted the restrictions on session {session}."), delivery)?;
        }
        Command::Lift { session, .. } => {
            let lifted = reply(remote::guard(home).await?.lift_restrictions(LiftRequest { session: session.clone() }))
                .await?
                .lifted;
            let text = match lifted {
                0 => format!("Session {session} had no restriction."),
                _ => format!("Lifted the restrictions on session {session}."),
            };
            format.print(&json!({"session": session, "lifted": lifted}), text)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(home: &Home, format: Format, filter: Filter, of_fleet: bool, if_none: &str) -> Result<()> {
    let request = ListApprovalsRequest { filter: filter.into() };
    let listed = match is_central(home, of_fleet) {
        true => reply(remote::fleet(home).await?.list_approvals(request)).await?,
        false => reply(remote::guard(home).await?.list_approvals(request)).await?,
    };
    if listed.approvals.is_empty() && format == Format::Text {
        output::note(if_none);
    }
    listed
        .approvals
        .iter()
        .try_for_each(|it| if format == Format::Json { output::json(&as_json(it)) } else { as_text(it) })
}

async fn answer(home: &Home, format: Format, ruling: Ruling, what: &str) -> Result<()> {
    let approval = match is_central(home, ruling.approval_id.contains('/')) {
        true => reply(remote::fleet(home).await?.answer_approval(ruling)).await?,
        false => reply(remote::guard(home).await?.answer_approval(ruling)).await?,
    };
    changed(format, &approval, what, approval.state() == ApprovalState::Waiting)
}

fn changed(format: Format, approval: &Approval, what: &str, is_pending: bool) -> Result<()> {
    let Approval { id, tool, session, .. } = approval;
    let rest =
        if is_pending { " Its guard is offline, and takes this when it returns.".to_owned() } else { grant(approval) };
    format.print(&as_json(approval), format!("{what} {id}: {tool} in session {session}.{rest}"))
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
        "answered_by": Some(&approval.answered_by).filter(|name| !name.is_empty()),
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
    let rest = if arguments_json.len() > 2_000 { " (`--format json` shows all of it)" } else { "" };
    line(format!("    {tool} {}{rest}", excerpt(arguments_json, 2_000)))?;
    line(format!("    {question}"))
}
