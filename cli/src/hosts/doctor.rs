//! `doctor`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use callwarden_client::{Call, Options};
use callwarden_engine::rule;
use callwarden_hooks::doctor::{Finding, Status, examine};
use callwarden_proto::v1::GuardStatusRequest;
use callwarden_runtime::Home;
use tokio::net::UnixStream;

use crate::background::Connection;
use crate::output::{self, Format};
use crate::remote::{self, reply};

#[derive(clap::Args)]
pub struct Flags {
    /// Also check this MCP configuration; may be repeated
    #[arg(long, value_name = "FILE")]
    mcp: Vec<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(home: &Home, format: Format, Flags { mcp, connection }: Flags) -> Result<ExitCode> {
    let broken =
        |error| vec![Status::Problem.of("guard", format!("{error:#}."), "Correct that. Until then, calls are denied.")];
    let mut findings = guard(home, &connection).await.unwrap_or_else(broken);
    findings.extend(examine(&std::env::current_dir()?, &mcp, home.path())?);
    for found @ Finding { status, subject, finding, advice } in &findings {
        if format == Format::Json {
            output::json(found)?;
            continue;
        }
        output::line(format!("{status:<8}{subject:<12}{finding}"))?;
        if !advice.is_empty() {
            output::line(format!("{:20}{advice}", ""))?;
        }
    }
    Ok(u8::from(findings.iter().any(|finding| finding.status == Status::Problem)).into())
}

async fn guard(home: &Home, connection: &Connection) -> Result<Vec<Finding>> {
    // That starts the guard if the flags ask for it, and checks the token's form.
    let client = connection.client(home)?;
    let socket = connection.socket(home)?;
    if let Err(error) = UnixStream::connect(&socket).await {
        let advice =
            "Run `callwarden guard --detach`. Hooks that `init` installed also start it, and others deny every call.";
        return Ok(vec![Status::Problem.of(
            "guard",
            format!("No guard listens at {}: {error}.", socket.display()),
            advice,
        )]);
    }
    let mut findings = vec![Status::Ok.of("guard", format!("It listens at {}.", socket.display()), "")];
    // The guard checks the caller before the session's name, so a nameless session tells, and stores nothing.
    if client.session("").decide(Call::default(), &Options::default()).await?.rule == rule::ROLE {
        let advice = "List this user under `guard.callers`, or set CALLWARDEN_TOKEN where the agent runs.";
        findings.push(Status::Problem.of(
            "guard",
            "It does not admit this user or token, so everything is blocked.",
            advice,
        ));
    }

    let own_socket = Connection::default().socket(home)?;
    let operator = if socket == own_socket { remote::guard(home).await.ok() } else { None };
    let Some(mut operator) = operator else {
        let finding = "Its operator socket is out of reach in this home folder, so its policy was not checked.";
        findings.push(Status::Gap.of("guard", finding, "Run `callwarden status` as the guard's user."));
        return Ok(findings);
    };
    let status = reply(operator.get_status(GuardStatusRequest {})).await?;
    anyhow::ensure!(status.failure.is_empty(), "In the last minute it had to refuse an event: {}", status.failure);
    if status.observe_only {
        let advice = format!("Set `mode: enforce` in its policy ({}).", status.policy_source);
        findings.push(Status::Problem.of("guard", "It is observe-only: it records, and stops nothing.", advice));
    }
    if !status.policy_error.is_empty() {
        let finding = format!("It refused its newest policy, and keeps the one before: {}", status.policy_error);
        findings.push(Status::Problem.of("guard", finding, "Correct it, and try it with `callwarden policy check`."));
    }
    findings.push(Status::Gap.of(
        "guard",
        "This user can reach the operator socket, so code that an agent runs could approve its own calls.",
        "Run the guard under a user of its own, and install with `callwarden init --socket PATH`.",
    ));
    Ok(findings)
}
