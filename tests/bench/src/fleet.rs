//! One analyzer and many simulated guards. Each joins, has a mutual TLS connection of its own, and verifies its orders.
//!
//! The analyzer uses the PostgreSQL in `CALLWARDEN_ANALYZER__DATABASE`, which must be empty, or else SQLite.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use callwarden_engine::{Author, Event, Policy, Reply, Run};
use callwarden_proto::v1::analyzer_client::AnalyzerClient;
use callwarden_proto::v1::enrolment_client::EnrolmentClient;
use callwarden_proto::v1::fleet_client::FleetClient;
use callwarden_proto::v1::uplink_client::UplinkClient;
use callwarden_proto::v1::{self as wire, Entry, Holding, IngestRequest, Record, order, record};
use callwarden_runtime::{now, socket, tls};
use futures::{StreamExt, TryStreamExt, future::try_join_all};
use prost::Message;
use tokio::sync::mpsc;
use tonic::transport::{Channel, Identity};

use crate::grants::Grants;
use crate::measure::{Times, cpu, median, memory};
use crate::server::Server;
use crate::texts;

#[derive(clap::Args)]
pub struct Flags {
    /// The full build
    binary: PathBuf,
    #[arg(long, default_value_t = 1_000)]
    guards: u32,
    #[arg(long, default_value_t = 10)]
    seconds: u64,
}

struct Guard {
    id: String,
    client: UplinkClient<Channel>,
    sequence: u64,
}

/// Returns once it follows the analyzer. It sends the time at which it has verified each policy.
async fn join(number: u32, address: &str, token: &str, taken: mpsc::UnboundedSender<Instant>) -> Result<Guard> {
    let (mut secret, authority) = ([7; 32], tls::authority_of(token)?);
    secret.iter_mut().zip(number.to_le_bytes()).for_each(|(byte, own)| *byte = own);
    let key = tls::Key::new(&secret);
    let request =
        wire::JoinRequest { token: token.to_owned(), public_key: key.public().into(), former_guard: String::new() };
    let granted =
        EnrolmentClient::new(tls::connect(address, &authority, None).await?).join(request).await?.into_inner();
    let channel = tls::connect(address, &authority, Some(Identity::from_pem(granted.certificate, key.pem()?))).await?;
    let (id, pinned) = (tls::guard_id(&key.public()), granted.policy_key.parse::<callwarden_wire::PolicyKey>()?);
    let mut holding = Holding { guard: id.clone(), policy_key: granted.policy_key, ..Holding::default() };
    let (mut client, (reports, outbox)) = (UplinkClient::new(channel), mpsc::unbounded_channel());
    reports.send(holding.clone())?;
    let mut orders = client.follow(tokio_stream::wrappers::UnboundedReceiverStream::new(outbox)).await?.into_inner();
    tokio::spawn(async move {
        loop {
            if let Ok(order) = tokio::time::timeout(Duration::from_secs(10), orders.message()).await {
                let verified = pinned.verify(&order?.context("the link has closed")?, &holding)?;
                if let order::Body::Policy(_) = verified.body {
                    holding.policy_version = verified.version;
                    taken.send(Instant::now())?;
                }
            }
            if reports.send(holding.clone()).is_err() {
                return anyhow::Ok(());
            }
        }
    });
    Ok(Guard { id, client, sequence: 0 })
}

/// The records of one session, as a guard would store them: a request, and five calls with their results.
fn session() -> Result<Vec<Record>> {
    let (policy, [(_, inbox), (_, rows), _]) = (Policy::load("")?, texts::all(1 << 10));
    let mut run = Run::new(&policy, "session", "default");
    let calls = [
        ("read_inbox", "{}", &*inbox),
        ("list_orders", "{}", &rows),
        ("get_time", "{}", "09:30"),
        ("list_orders", "{}", &rows),
    ];
    let calls = calls.into_iter().chain([(
        "send_email",
        r#"{"to": "kim@corp.example", "body": "All orders have shipped."}"#,
        "Sent.",
    )]);
    let events =
        calls.flat_map(|(tool, arguments, result)| [Event::call(tool, tool, arguments), Event::result(tool, result)]);
    let record = |event: Event| {
        let (reply, stored) = run.feed_and_record(&event, now());
        let mut stored = callwarden_wire::record_event(stored);
        if let (record::Event::Call(call), Reply::Decision(decision)) = (&mut stored, reply) {
            call.decision = Some(callwarden_wire::decision_to(*decision));
        }
        Record { time_ms: now(), role: "default".to_owned(), event: Some(stored), ..Record::default() }
    };
    Ok([Event::message(Author::User, "Check the orders and mail kim@corp.example.")]
        .into_iter()
        .chain(events)
        .map(record)
        .collect())
}

impl Guard {
    /// Sends `size` records, waits for the reply and then for `pause`, and so on. Returns the replies' times.
    async fn send(
        &mut self,
        session: &[Record],
        size: usize,
        start: Duration,
        pause: Duration,
        end: Instant,
    ) -> Result<Times> {
        let mut times = Times::default();
        tokio::time::sleep(start).await;
        while Instant::now() < end {
            let entry = |_| {
                let (name, place) = (self.sequence / session.len() as u64, self.sequence as usize % session.len());
                self.sequence += 1;
                let record =
                    Record { session: format!("session-{name}"), ..session.get(place).cloned().unwrap_or_default() };
                Entry { epoch: 1, sequence: self.sequence, record: record.encode_to_vec() }
            };
            let (entries, started) = ((0..size).map(entry).collect(), Instant::now());
            let reply = self.client.ingest(IngestRequest { guard: self.id.clone(), entries, previous: None }).await?;
            ensure!(*reply.get_ref() == Default::default(), "not all was stored: {reply:?}");
            times.0.push(started.elapsed());
            tokio::time::sleep(pause.saturating_sub(started.elapsed())).await;
        }
        Ok(times)
    }
}

pub async fn run(Flags { binary, guards: count, seconds }: Flags) -> Result<()> {
    let mut command = Command::new(binary.canonicalize()?);
    let server = Server::start(
        tempfile::tempdir()?,
        "analyzer.sock",
        command.arg("analyzer").env("CALLWARDEN_ANALYZER__LISTEN", "127.0.0.1:0"),
    )?;
    let channel = socket::connect(&server.socket).await?;
    let invitation = wire::Token {
        name: "all".into(),
        rights: "join".into(),
        expires_ms: u64::MAX,
        uses: count,
        ..Default::default()
    };
    let invited = FleetClient::new(channel.clone()).create_token(invitation).await?.into_inner();
    let (mut analyzer, (taken, mut arrivals)) = (AnalyzerClient::new(channel), mpsc::unbounded_channel());
    let (empty, started) = (memory(server.id(), "VmRSS")?, Instant::now());
    let joins =
        futures::stream::iter(0..count).map(|number| join(number, &invited.address, &invited.secret, taken.clone()));
    let mut guards: Vec<Guard> = joins.buffer_unordered(32).try_collect().await?;
    println!(
        "{count} guards joined in {:.1?}. Memory: {empty:.0} MiB before, {:.0} MiB after",
        started.elapsed(),
        memory(server.id(), "VmRSS")?
    );

    for grants in [10, 1_000] {
        let (policy, mut times) = (Grants::of(grants).policy().to_string(), Vec::new());
        for _ in 0..5 {
            let (request, started) =
                (wire::PublishPolicyRequest { policy: policy.clone(), ..Default::default() }, Instant::now());
            let (publication, mut all) = (analyzer.publish_policy(request).await?.into_inner(), Vec::new());
            ensure!(
                publication.guards.iter().all(|guard| guard.policy_version == publication.version),
                "a guard is behind"
            );
            ensure!(arrivals.recv_many(&mut all, usize::MAX).await == count as usize, "a guard got no policy");
            times.extend(all.into_iter().max().map(|last| (last - started).as_secs_f64()));
        }
        println!("a policy of {} bytes reaches the last guard in {:.2} s   target: 1 s", policy.len(), median(times));
    }

    let (session, span, second) = (session()?, Duration::from_secs(seconds), Duration::from_secs(1));
    println!(
        "a record has {} bytes on average",
        session.iter().map(Message::encoded_len).sum::<usize>() / session.len()
    );
    for (name, size, pause) in [
        ("one call a second from each", 2, second),
        ("flat out, 2 records a batch", 2, Duration::ZERO),
        ("flat out, 99 a batch", 99, Duration::ZERO),
    ] {
        let before = analyzer.get_status(wire::AnalyzerStatusRequest {}).await?.into_inner();
        let (started, used) = (Instant::now(), cpu(server.id())?);
        let sends = (0..)
            .zip(&mut guards)
            .map(|(number, guard)| guard.send(&session, size, pause * number / count, pause, started + span));
        let mut times = Times(try_join_all(sends).await?.into_iter().flat_map(|times| times.0).collect());
        let (took, used) = (started.elapsed().as_secs_f64(), cpu(server.id())? - used);
        let after = analyzer.get_status(wire::AnalyzerStatusRequest {}).await?.into_inner();
        println!(
            "{name}: {:.0} records/s, {:.0} diagnoses/s, reply p50 {:.0} ms and p99 {:.0} ms, {:.2} cores, peak {:.0} MiB",
            (times.0.len() * size) as f64 / took,
            after.diagnosed.saturating_sub(before.diagnosed) as f64 / took,
            times.at(50.0) / 1e3,
            times.at(99.0) / 1e3,
            used / took,
            memory(server.id(), "VmHWM")?
        );
    }
    let mut diagnosed =
        async || anyhow::Ok(analyzer.get_status(wire::AnalyzerStatusRequest {}).await?.into_inner().diagnosed);
    let before = diagnosed().await?;
    tokio::time::sleep(span / 2).await;
    println!(
        "working off the queue: {:.0} diagnoses/s",
        (diagnosed().await? - before) as f64 / (span / 2).as_secs_f64()
    );
    Ok(())
}
