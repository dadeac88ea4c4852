//! Puts one text through a parser, chosen by the first byte. A panic, a slow input or a broken promise is a finding.
#![no_main]

use std::sync::LazyLock;

use callwarden_engine::{Author, Event, Policy, Pseudonyms, Reply, Run, Tool};
use serde_json::{Value as Json, json};

static POLICY: LazyLock<Option<Policy>> = LazyLock::new(|| Policy::load("").ok());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let (Some((choice, bytes)), Some(policy)) = (input.split_first(), &*POLICY) {
        parse(policy, *choice, bytes);
    }
});

fn parse(policy: &Policy, choice: u8, bytes: &[u8]) {
    let text = &*String::from_utf8_lossy(bytes);
    let call = |tool, arguments: Json| Event::call("c", tool, arguments.to_string());
    let events = match choice % 10 {
        0 => vec![call("bash", json!({"command": text}))],
        1 => vec![call("run_sql", json!({"sql": text}))],
        2 => vec![call("send_email", json!({"to": text, "url": text, "path": text}))],
        3 => vec![Event::call("c", "update_record", text)],
        4 => vec![Event::message(Author::User, text)],
        5 => vec![Event::Tools(vec![Tool { name: "t".into(), description: text.into(), ..Tool::default() }])],
        6 => {
            let records = callwarden_transcript::records(bytes).unwrap_or_default();
            records.iter().filter_map(|record| record.parse().ok()).flat_map(|run| run.events).collect()
        }
        7 => return drop(Pseudonyms::new(policy, std::iter::once(text)).apply(text)),
        _ => vec![call("read_inbox", json!({})), Event::result("c", text), call("send_email", json!({"body": text}))],
    };
    let mut run = Run::new(policy, "s", "default");
    for event in &events {
        // Adapters rely on it: what is cut from JSON leaves JSON.
        if let (Reply::Screening(screening), Event::Result(result)) = (run.feed(event, 1), event)
            && let Some(replacement) = screening.replacement
            && serde_json::from_str::<Json>(&result.text).is_ok_and(|json| json.is_object() || json.is_array())
        {
            assert!(serde_json::from_str::<Json>(&replacement).is_ok(), "{replacement}");
        }
    }
}
