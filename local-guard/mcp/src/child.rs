//! A server that the proxy starts, and talks to on its standard input and output.

use std::ffi::OsString;
use std::io;
use std::process::{ExitCode, ExitStatus, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::BufReader;
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{Receiver, Sender};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::message::{Fault, Message};
use crate::stdio::{GRACE, read_line, write_lines};

/// Returns the server's exit code.
pub async fn run(
    command: &[OsString],
    messages: Receiver<Message>,
    received: Sender<Result<Message, Fault>>,
    client_left: &CancellationToken,
) -> Result<ExitCode> {
    let (program, arguments) = command.split_first().context("give the server's command after `--`")?;
    let mut command = Command::new(program);
    // With the token, the server could report to the guard in the user's name.
    command.args(arguments).env_remove("CALLWARDEN_TOKEN").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child =
        command.kill_on_drop(true).spawn().with_context(|| format!("cannot start {}", program.display()))?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("the server has no pipes")?;
    tokio::spawn(write_lines(input, messages, |message| message.text));
    let mut reading = tokio::spawn(async move {
        let mut lines = BufReader::with_capacity(1 << 16, output);
        while let Some(message) = read_line(&mut lines).await {
            if received.send(message).await.is_err() {
                break;
            }
        }
    });
    let status = match client_left.run_until_cancelled(child.wait()).await {
        Some(status) => status?,
        None => end(&mut child).await?,
    };
    // A process that the server started may keep its output open.
    let _ = timeout(GRACE, &mut reading).await;
    reading.abort();
    let code = status.code().unwrap_or((!client_left.is_cancelled()).into());
    Ok(u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from))
}

/// The protocol's order: the server's input is closed by now, then come SIGTERM and SIGKILL.
async fn end(child: &mut Child) -> io::Result<ExitStatus> {
    for signal in [Signal::TERM, Signal::KILL] {
        if let Ok(status) = timeout(GRACE, child.wait()).await {
            return status;
        }
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            kill_process(pid, signal)?;
        }
    }
    child.wait().await
}
