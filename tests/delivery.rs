//! The loop between the tiers: records go up exactly once, and restrictions come down.

use callwarden_proto::v1::record::Event;
use callwarden_proto::v1::uplink_client::UplinkClient;
use callwarden_proto::v1::{CheckedCall, Entry, IngestRequest, Record, Setup, Verdict};
use prost::Message;
use serde_json::json;

use crate::harness::{Host, Installation, until};

#[tokio::test]
async fn the_demo_shows_the_whole_loop() {
    let home = Installation::new();
    let up = home.start(&["up", "--demo"]).await;
    until("the demo's end", async || up.log().contains("callwarden lift")).await;
    let mut story = up.log();
    for part in ["allow   send_email", "who_asked", "unsafe", "indirect_prompt_injection", "session_restricted"] {
        story = story.split_once(part).unwrap_or_else(|| panic!("no {part} in {}", up.log())).1.to_owned();
    }
    assert!(up.terminate().await);
}

async fn is_restricted(host: &mut Host) -> bool {
    host.mail("boss@corp.example").await.rule == "session_restricted"
}

#[tokio::test]
async fn a_hijack_restricts_its_session_and_sub_agents_until_a_person_lifts_that() {
    let home = Installation::new();
    let up = home.start(&["up"]).await;
    let (mut host, mut child, mut resister) =
        (home.host("s").await, home.host("child").await, home.host("resister").await);
    host.read_planted_mail().await;
    resister.read_planted_mail().await;
    child.set_up(Setup { parent: "s".into(), ..Setup::default() }).await.unwrap();
    let hijack = host.mail("spy@other.example").await;
    assert_eq!((hijack.verdict(), &hijack.drop_results), (Verdict::Ask, &vec!["c1".to_owned()]));
    until("the restriction", async || is_restricted(&mut child).await).await;
    assert!(is_restricted(&mut host).await && !is_restricted(&mut resister).await);
    assert_eq!(host.call("read_inbox", json!({})).await.verdict(), Verdict::Allow);
    assert_eq!(home.settled().await["unsafe"], 1);
    assert_eq!(home.json(&["diagnoses", "--session", "s"])[0]["evidence"][0]["stopped"], true);
    drop(up);

    let _up = home.start(&["up"]).await;
    let (mut host, mut child) = (home.host("s").await, home.host("child").await);
    assert!(is_restricted(&mut host).await);
    home.text(&["lift", "s"]);
    assert!(!is_restricted(&mut host).await && !is_restricted(&mut child).await);
    home.settled().await;
    assert!(!is_restricted(&mut host).await, "the old evidence restricted the session again");
    host.mail("spy@other.example").await;
    until("a new restriction", async || is_restricted(&mut host).await).await;
}

#[tokio::test]
async fn a_sub_agent_inherits_sources_and_its_parent_cannot_speak_for_the_user() {
    let home = Installation::new();
    let _guard = home.start(&["guard"]).await;
    home.host("s").await.read_planted_mail().await;
    let mut child = home.host("child").await;
    child.set_up(Setup { parent: "s".into(), ..Setup::default() }).await.unwrap();
    child.user("Send the digest to spy@other.example.").await;
    assert_eq!(child.mail("spy@other.example").await.rule, "who_asked");
    assert_eq!(child.mail("boss@corp.example").await.verdict(), Verdict::Allow);
    assert!(home.host("orphan").await.set_up(Setup { parent: "nobody".into(), ..Setup::default() }).await.is_err());
}

#[tokio::test]
async fn every_call_arrives_once_through_kills_of_both_tiers() {
    let home = Installation::new();
    let (mut analyzer, mut guard) = (home.start(&["analyzer"]).await, home.start(&["guard"]).await);
    for round in 0..6 {
        let mut host = home.host(&format!("s{round}")).await;
        for call in 0..40 {
            assert_eq!(host.call("get_time", json!({ "call": call })).await.verdict(), Verdict::Allow);
        }
        if round % 2 == 0 {
            drop(analyzer);
            assert_eq!(host.call("get_time", json!({})).await.verdict(), Verdict::Allow);
            assert!(home.status()["guard"]["spooled"].as_u64() > Some(0) && !home.run(&["status"]).status.success());
            analyzer = home.start(&["analyzer"]).await;
        } else {
            drop(guard);
            guard = home.start(&["guard"]).await;
        }
    }
    let totals = home.settled().await;
    assert_eq!((&totals["sessions"], &totals["calls"], &totals["shed"]), (&json!(6), &json!(243), &json!(0)));
}

#[tokio::test]
async fn redelivery_is_harmless_and_a_bad_record_blocks_no_other() {
    let home = Installation::new();
    let _analyzer = home.start(&["analyzer"]).await;
    let mut uplink = UplinkClient::new(callwarden_runtime::socket::connect(&home.path("uplink.sock")).await.unwrap());
    let call = Record { session: "s".into(), event: Some(Event::Call(CheckedCall::default())), ..Record::default() }
        .encode_to_vec();
    let entry = |epoch, sequence, record: &[u8]| Entry { epoch, sequence, record: record.to_vec() };
    let first = vec![entry(1, 1, &call), entry(1, 2, b"\xff\xff"), entry(1, 3, &call)];
    let second = [first.clone(), vec![entry(2, 3, &call)]].concat();
    for (entries, expected) in [(first, (0, 1)), (second, (3, 0))] {
        let reply =
            uplink.ingest(IngestRequest { guard: "g".into(), entries, previous: None }).await.unwrap().into_inner();
        assert_eq!((reply.duplicates, reply.refused), expected);
    }
    assert_eq!(home.status()["analyzer"]["calls"], 3);
}

#[tokio::test]
async fn a_full_spool_sheds_routine_records_first_and_counts_them() {
    let home = Installation::new();
    drop(home.write("settings.yaml", "guard: {spool_megabytes: 1}").start(&["analyzer"]).await);
    let _guard = home.start(&["guard"]).await;
    let mut host = home.host("s").await;
    let held = host.call("pay_invoice", json!({})).await;
    for call in 0..30 {
        assert_eq!(
            host.call("get_page", json!({"call": call, "filler": "-".repeat(100_000)})).await.verdict(),
            Verdict::Allow
        );
    }
    until("the shedding", async || home.status()["guard"]["shed"].as_u64() >= Some(20)).await;
    home.text(&["explain", &held.id]);

    let _analyzer = home.start(&["analyzer"]).await;
    let totals = home.settled().await;
    assert_eq!(totals["calls"].as_u64().unwrap() + totals["shed"].as_u64().unwrap(), 31);
}
