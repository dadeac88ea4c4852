//! Serves one client on standard input and output.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::mpsc::{self, Receiver, Sender, WeakSender};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::link::{Admission, Link, Route};
use crate::message::{Fault, INVALID_REQUEST, MESSAGE_BYTES, Message, TOO_LARGE};
use crate::{Proxy, Upstream, child, http, tools};

/// Messages between two stages. A full queue slows the sender down.
const QUEUE: usize = 16;
/// How long each stage of a shutdown may take.
pub const GRACE: Duration = Duration::from_secs(2);

pub enum Server {
    Command(Vec<OsString>),
    Http(Upstream),
}

/// Returns when the client or the server has left, or `stop` is cancelled.
pub async fn serve(proxy: Arc<Proxy>, server: Server, stop: CancellationToken) -> Result<ExitCode> {
    let link = Link::new(proxy.clone());
    let (to_server, for_server) = mpsc::channel(QUEUE);
    let (to_client, for_client) = mpsc::channel(QUEUE);
    let (from_server, received) = mpsc::channel(QUEUE);
    let (input, output) = (input()?, output()?);
    let client_left = stop.child_token();
    let answering = answer(link.clone(), received, to_client.clone(), to_server.downgrade());
    let mut tasks = JoinSet::new();
    tasks.spawn(announce(link.clone(), to_client.clone()));
    tasks.spawn(admit(link, input, to_client, to_server, client_left.clone()));
    let server = async {
        let status = match server {
            Server::Command(command) => child::run(&command, for_server, from_server, &client_left).await,
            Server::Http(upstream) => tokio::select! {
                status = http::bridge(proxy, upstream, for_server, from_server) => status,
                () = client_left.cancelled().then(|()| tokio::time::sleep(GRACE * 2)) => Ok(ExitCode::SUCCESS),
            },
        };
        tasks.shutdown().await;
        status
    };
    let writing = async {
        write_lines(output, for_client, |text| text).await;
        client_left.cancel();
    };
    tokio::join!(server, answering, writing).0
}

async fn admit(
    link: Arc<Link>,
    input: impl AsyncRead + Unpin,
    client: Sender<String>,
    server: Sender<Message>,
    left: CancellationToken,
) {
    let (mut lines, mut calls) = (BufReader::with_capacity(1 << 16, input), JoinSet::new());
    while let Some(Some(message)) = left.run_until_cancelled(read_line(&mut lines)).await {
        while calls.try_join_next().is_some() {}
        match message.map_or_else(|fault| Admission::Refused(fault.response(None)), |message| link.admit(message)) {
            Admission::Now(route) => deliver(route, &client, Some(&server)).await,
            Admission::Refused(response) => deliver(Route::Client(response), &client, None).await,
            Admission::Later(call) => {
                let (client, server) = (client.clone(), server.clone());
                calls.spawn(async move { deliver(call.decide(client.clone()).await, &client, Some(&server)).await });
            }
        }
    }
    // A call that is being checked goes on. One that waits for a person is dropped.
    let _ = left.run_until_cancelled(tokio::time::timeout(GRACE / 4, calls.join_all())).await;
    left.cancel();
}

/// One message at a time, so that the client gets them in the server's order.
async fn answer(
    link: Arc<Link>,
    mut received: Receiver<Result<Message, Fault>>,
    client: Sender<String>,
    server: WeakSender<Message>,
) {
    while let Some(message) = received.recv().await {
        match message {
            Ok(message) => deliver(link.receive(message).await, &client, server.upgrade().as_ref()).await,
            Err(fault) if fault.code == INVALID_REQUEST => {
                for response in link.abandon(&fault.reason) {
                    deliver(Route::Client(response), &client, None).await;
                }
            }
            Err(fault) => tracing::warn!("dropped a line from the server: {}", fault.reason),
        }
    }
}

async fn announce(link: Arc<Link>, client: Sender<String>) {
    while client.send(tools::recovery(&link).await).await.is_ok() {}
}

/// A side that has left gets nothing, and the proxy is then ending.
async fn deliver(route: Route, client: &Sender<String>, server: Option<&Sender<Message>>) {
    match (route, server) {
        (Route::Client(text), _) => drop(client.send(text).await),
        (Route::Server(message), Some(server)) => drop(server.send(message).await),
        _ => {}
    }
}

/// The next line that is not blank. `None` at the end.
pub async fn read_line(lines: &mut (impl AsyncBufRead + Unpin)) -> Option<Result<Message, Fault>> {
    let (mut line, mut is_too_long) = (Vec::new(), false);
    loop {
        line.clear();
        let read = (&mut *lines).take(MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line).await.ok()?;
        if read > MESSAGE_BYTES && !line.ends_with(b"\n") {
            is_too_long = true;
        } else if is_too_long {
            return Some(Err(Fault::invalid(TOO_LARGE)));
        } else if read == 0 {
            return None;
        } else if !line.trim_ascii().is_empty() {
            return Some(Message::parse(&line));
        }
    }
}

/// Returns when there are no more, or the reader has left.
pub async fn write_lines<T>(mut output: impl AsyncWrite + Unpin, mut messages: Receiver<T>, text: fn(T) -> String) {
    while let Some(message) = messages.recv().await {
        if output.write_all((text(message) + "\n").as_bytes()).await.and(output.flush().await).is_err() {
            break;
        }
    }
}

/// A pipe or socket, as clients give, made ready for polling. Tokio's own standard streams go through a thread,
/// which takes a good part of a guard round trip for each message.
fn pollable(stream: BorrowedFd) -> io::Result<Option<File>> {
    let file = File::from(stream.try_clone_to_owned()?);
    let kind = file.metadata()?.file_type();
    if !kind.is_fifo() && !kind.is_socket() {
        return Ok(None);
    }
    rustix::io::ioctl_fionbio(&file, true)?;
    Ok(Some(file))
}

/// A file or terminal is read by a thread of our own, since Tokio's would hold up the exit until a line is typed.
fn input() -> io::Result<pipe::Receiver> {
    if let Some(file) = pollable(io::stdin().as_fd())? {
        return pipe::Receiver::from_file_unchecked(file);
    }
    let (reader, mut writer) = io::pipe()?;
    std::thread::spawn(move || io::copy(&mut io::stdin(), &mut writer));
    pipe::Receiver::from_owned_fd(reader.into())
}

fn output() -> io::Result<Box<dyn AsyncWrite + Unpin + Send>> {
    Ok(match pollable(io::stdout().as_fd())? {
        Some(file) => Box::new(pipe::Sender::from_file_unchecked(file)?),
        None => Box::new(tokio::io::stdout()),
    })
}
