//! Three guards, two analyzers and PostgreSQL, under load and random faults.
//!
//! The oracle is outside the product: it notes each answer that a client got, and reads the database with `psql`.
//! `CALLWARDEN_TEST_FAULTS` and `CALLWARDEN_TEST_SEED` give a longer or another run.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use callwarden_client::{Call, Client, Options};
use callwarden_proto::v1::Record;
use callwarden_proto::v1::record::Event;
use prost::Message;
use tokio::time::sleep;

use super::{policy, publish};
use crate::harness::{Cluster, Installation, Link, Member, Weather, until};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KillGuard,
    KillAnalyzer,
    KillPostgres,
    CutLink,
    LoseReplies,
    SlowLink,
    FillSpool,
}

const FAULTS: [Fault; 7] = {
    use Fault::*;
    [KillGuard, KillAnalyzer, KillPostgres, CutLink, LoseReplies, SlowLink, FillSpool]
};

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % bound
    }
}

/// An agent, which notes the guard and the sequence number of each call that was answered.
#[derive(Clone)]
struct Agent {
    guard: String,
    client: Client,
    answered: Arc<Mutex<HashMap<String, (String, u64)>>>,
}

impl Agent {
    async fn call(&self, filler: usize) -> String {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let number = CALLS.fetch_add(1, Ordering::Relaxed);
        let (id, tool) = (format!("c{number}"), if number.is_multiple_of(50) { "get_time" } else { "get_page" });
        let call =
            Call { id: id.clone(), tool: tool.into(), arguments_json: format!(r#"{{"x": "{}"}}"#, "-".repeat(filler)) };
        if let Ok(decision) = self.client.session(format!("s{}", number / 60)).decide(call, &Options::default()).await {
            let sequence = decision.id.split('-').next().unwrap().parse().unwrap();
            self.answered.lock().unwrap().insert(id.clone(), (self.guard.clone(), sequence));
        }
        id
    }
}

struct Host {
    guard: Member,
    link: Link,
    agent: Agent,
}

struct Fleet {
    hosts: Vec<Host>,
    cluster: Cluster,
}

impl Fleet {
    async fn start() -> Self {
        let (cluster, answered, mut hosts) = (Cluster::start().await, Arc::default(), Vec::new());
        for _ in 0..3 {
            let link = Link::to(&cluster.replicas.each_ref().map(|replica| replica.name.as_str())).await;
            let home = Installation::new().with("CALLWARDEN_GUARD__SPOOL_MEGABYTES", 1);
            let guard = cluster.replicas[0].guard_at(&link.addresses, home, &[]).await;
            let client = Client::new(&guard.path("guard.sock"), None).unwrap();
            hosts.push(Host {
                agent: Agent { guard: guard.name.clone(), client, answered: Arc::clone(&answered) },
                guard,
                link,
            });
        }
        Self { hosts, cluster }
    }

    async fn inflict(&mut self, fault: Fault, dice: &mut Dice) {
        let Host { guard, link, agent } = &mut self.hosts[dice.below(3)];
        match fault {
            Fault::KillGuard => {
                guard.start_as("guard").await;
                guard.process = None;
            }
            Fault::KillAnalyzer => {
                let (replicas, first) = (&mut self.cluster.replicas, dice.below(2));
                replicas[if replicas[first].process.is_some() { first } else { 1 - first }].process = None;
            }
            Fault::KillPostgres => {
                self.cluster.postgres.run();
                self.cluster.postgres.kill();
            }
            Fault::CutLink => link.set(Weather::Cut),
            Fault::SlowLink => link.set(Weather::Slow),
            Fault::LoseReplies => {
                link.set(Weather::Deaf);
                sleep(Duration::from_millis(200)).await;
                link.set(Weather::Cut);
            }
            Fault::FillSpool => {
                guard.start_as("guard").await;
                link.set(Weather::Cut);
                let shed = guard.status()["guard"]["shed"].take();
                let sheds = async || {
                    agent.call(100_000).await;
                    guard.status()["guard"]["shed"] != shed
                };
                until("the spool to overflow", sheds).await;
            }
        }
    }

    async fn heal(&mut self) {
        self.cluster.postgres.run();
        for replica in &mut self.cluster.replicas {
            replica.start_as("analyzer").await;
        }
        for Host { guard, link, .. } in &mut self.hosts {
            link.set(Weather::Fair);
            guard.start_as("guard").await;
        }
        for host in &self.hosts {
            host.guard.linked().await;
        }
    }

    /// How often each call is stored.
    fn stored(&self) -> HashMap<String, usize> {
        let mut stored = HashMap::new();
        for row in self.cluster.postgres.query("SELECT encode(record, 'hex') FROM events") {
            if let Some(Event::Call(checked)) = Record::decode(hex::decode(&row[0]).unwrap().as_slice()).unwrap().event
            {
                *stored.entry(checked.call.unwrap().id).or_default() += 1;
            }
        }
        stored
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_answered_call_is_stored_once_or_covered_by_a_gap() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (faults, mut dice) = (setting("CALLWARDEN_TEST_FAULTS", 14), Dice(setting("CALLWARDEN_TEST_SEED", 1)));
    let mut fleet = Fleet::start().await;

    // One redelivery that the oracle sees for itself: the call is in the database, and still in its guard's spool.
    let Host { guard, link, agent } = &fleet.hosts[0];
    agent.call(0).await;
    guard.delivered().await;
    link.set(Weather::Deaf);
    let twice = agent.call(0).await;
    until("the call to be stored", async || fleet.stored().contains_key(&twice)).await;
    link.set(Weather::Cut);
    until("the link to drop", async || guard.status()["linked"] == false).await;
    assert_eq!(guard.status()["guard"]["spooled"], 1);
    fleet.heal().await;

    let mut load = tokio::task::JoinSet::new();
    for agent in fleet.hosts.iter().map(|host| host.agent.clone()) {
        load.spawn(async move {
            loop {
                agent.call(40).await;
                sleep(Duration::from_millis(10)).await;
            }
        });
    }
    // Every kind once in each round, in a random order. Up to three overlap, with a policy on its way.
    let (mut round, mut publishers) = (Vec::new(), Vec::new());
    for number in 0..faults {
        if number % 3 == 0 {
            fleet.heal().await;
            let replica = fleet.cluster.replicas[dice.below(2)].write("next.yaml", policy(&format!("rule_{number}")));
            let mut command = replica.command(&["policy", "publish", "next.yaml"]);
            publishers.push(std::thread::spawn(move || command.output()));
        }
        if round.is_empty() {
            round = FAULTS.to_vec();
        }
        sleep(Duration::from_millis(dice.below(300) as u64)).await;
        fleet.inflict(round.swap_remove(dice.below(round.len())), &mut dice).await;
    }
    fleet.heal().await;
    load.shutdown().await;
    publishers.into_iter().for_each(|publisher| drop(publisher.join()));
    let last = publish(&fleet.cluster.replicas[1], "last", &[]);
    for Host { guard, .. } in &fleet.hosts {
        guard.delivered().await;
        until("the last policy", async || guard.status()["guard"]["policy_version"] == last).await;
    }

    let (stored, gaps) =
        (fleet.stored(), fleet.cluster.postgres.query("SELECT guard, first_sequence, last_sequence FROM gaps"));
    let answered = fleet.hosts[0].agent.answered.lock().unwrap().clone();
    let missing: Vec<_> = answered.iter().filter(|(id, _)| !stored.contains_key(*id)).collect();
    for (id, (guard, sequence)) in &missing {
        let covers = |gap: &Vec<String>| {
            gap[0] == *guard && (gap[1].parse().unwrap()..=gap[2].parse().unwrap()).contains(sequence)
        };
        assert!(gaps.iter().any(covers), "the call {id} is neither stored nor in a gap");
    }
    assert!(stored.values().all(|copies| *copies == 1));
    let totals = fleet.cluster.replicas[0].status()["analyzer"].take();
    assert_eq!(totals["calls"], stored.len());
    assert!(totals["redelivered"].as_u64() > Some(0) && !missing.is_empty());
    println!(
        "{faults} faults: {} calls answered, {} of them in gaps; {} records redelivered; policy version {last}; {} deadlocks",
        answered.len(),
        missing.len(),
        totals["redelivered"],
        fleet.cluster.postgres.log().matches("deadlock detected").count()
    );
}
