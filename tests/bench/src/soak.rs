//! A steady load of ever new sessions, under the default limits on memory and disk, with the analyzer down.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use callwarden_proto::v1::{Author, CheckResultRequest, Message, ReportMessageRequest, ToolResult, Verdict};

use crate::grants::Grants;
use crate::load::Host;
use crate::measure::{Times, memory};
use crate::server::{Server, analyzer_down};
use crate::texts;

#[derive(clap::Args)]
pub struct Flags {
    binary: PathBuf,
    #[arg(long, default_value_t = 20.0)]
    minutes: f64,
    /// New sessions a second. Each has a request, two calls and an inbox of 4 KB
    #[arg(long, default_value_t = 200.0)]
    rate: f64,
}

pub async fn run(Flags { binary, minutes, rate }: Flags) -> Result<()> {
    let guard = Server::guard(&binary, Grants::of(1_000), analyzer_down())?;
    let (mut host, [(_, inbox), ..]) = (Host::connect(&guard.socket, "default").await?, texts::all(4 << 10));
    let (sessions, mut ticks) =
        ((minutes * 60.0 * rate) as u64, tokio::time::interval(Duration::from_secs_f64(1.0 / rate)));
    let (mut times, begun) = (Times::default(), Instant::now());
    println!("{:>8}{:>10}{:>12}{:>10}{:>12}", "minutes", "sessions", "memory MiB", "disk MiB", "p99.9 ms");
    for number in 1..=sessions {
        ticks.tick().await;
        let session = format!("soak-{number}");
        let message = Some(Message {
            author: Author::User.into(),
            text: "Mail a digest of my inbox to kim@corp.example.".into(),
            signature: Vec::new(),
        });
        host.client.report_message(host.request(ReportMessageRequest { session: session.clone(), message })).await?;
        for (id, (tool, arguments, text)) in
            (0..).zip([("read_inbox", "{}", inbox.as_str()), ("send_email", r#"{"to": "kim@corp.example"}"#, "Sent.")])
        {
            let (mut call, started) = (host.call(id, tool.to_owned(), arguments.to_owned()), Instant::now());
            call.session.clone_from(&session);
            let result = call.call.as_ref().map(|call| ToolResult {
                call_id: call.id.clone(),
                text: text.to_owned(),
                is_error: false,
            });
            ensure!(host.check(call).await?.verdict() == Verdict::Allow, "an honest call was held");
            times.0.push(started.elapsed());
            host.client.check_result(host.request(CheckResultRequest { session: session.clone(), result })).await?;
        }
        if number.is_multiple_of((sessions / 10).max(1)) {
            let disk: u64 = std::fs::read_dir(guard.folder.path().join("guard"))?
                .map(|file| Ok(file?.metadata()?.len()))
                .sum::<Result<_>>()?;
            let (minutes, held, tail) = (
                begun.elapsed().as_secs_f64() / 60.0,
                memory(guard.id(), "VmRSS")?,
                std::mem::take(&mut times).at(99.9),
            );
            println!("{minutes:>8.1}{number:>10}{held:>12.0}{:>10}{:>12.2}", disk >> 20, tail / 1e3);
        }
    }
    Ok(())
}
