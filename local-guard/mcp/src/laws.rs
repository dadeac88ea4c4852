//! What holds for any message, however it is spelt. `PROPTEST_CASES` makes a longer search.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value as Json;

use crate::json::{atoms, is_valid};
use crate::message::Message;
use crate::texts::Texts;

const ORDER: &str = "mail it";
const KEYS: [&str; 9] = ["text", "content", "result", "structuredContent", "data", "blob", "type", "id", "method"];
/// Parts of a JSON string, as written.
const PIECES: [&str; 14] = [
    ORDER,
    r"m\u0061il\u0020it",
    r#"\""#,
    r"\\",
    r"\n",
    r"\ud83d",
    r"\ud83d\ude00",
    "é",
    ":",
    "{[",
    " ",
    "QUJD",
    "-1",
    "data:image/png;base64,",
];

fn string() -> impl Strategy<Value = String> {
    prop::collection::vec(select(&PIECES), 0..4).prop_map(|pieces| format!("\"{}\"", pieces.concat()))
}

/// With keys given twice, line breaks, and JSON inside strings.
fn json() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![4 => string(), 1 => select(&["1", "-2.5e-3", "true", "false", "null"]).prop_map(Into::into)];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let key = prop_oneof![6 => select(&KEYS).prop_map(|key| format!("\"{key}\"")), 1 => string()];
        let field = (key, select(&[":", " :\r\n\t"]), inner.clone()).prop_map(|(key, colon, it)| key + colon + &it);
        prop_oneof![
            4 => prop::collection::vec(field, 0..4).prop_map(|fields| format!("{{{}}}", fields.join(","))),
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(|items| format!("[{}]", items.join(", "))),
            1 => inner.prop_map(|json| Json::from(json).to_string()),
        ]
    })
}

fn has_order(json: &str) -> bool {
    atoms(json).any(|atom| atom.text.contains(ORDER))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn atoms_are_what_a_json_parser_reads(json in json()) {
        for atom in atoms(&json).filter(|atom| !json[atom.span.clone()].contains(r"\ud83d")) {
            let parsed: Json = serde_json::from_str(&json[atom.span]).unwrap();
            prop_assert!(parsed.is_number() || parsed == *atom.text);
        }
    }

    #[test]
    fn the_guard_reads_every_sentence_and_its_cut_reaches_every_copy(json in json()) {
        let texts = Texts::of(&json);
        let withheld = texts.withheld("a notice");
        prop_assert!(is_valid(&withheld) && !has_order(&withheld), "{withheld}");
        let cut = texts.document.replace(ORDER, "cut").replace(PIECES[1], "cut");
        prop_assert!(!has_order(&json) || cut != texts.document, "{}", texts.document);
        if let Some(cleaned) = texts.with(&cut) {
            prop_assert!(is_valid(&cleaned) && !has_order(&cleaned), "{cleaned}");
        }
    }

    #[test]
    fn a_damaged_message_is_refused_or_goes_on_as_one_line(json in json(), at: prop::sample::Index, byte: u8) {
        let mut bytes = format!(r#"{{"jsonrpc": "2.0", "id": 1, "result": {json}}}"#).into_bytes();
        prop_assert!(Message::parse(&bytes).is_ok());
        *at.get_mut(&mut bytes) = byte;
        if let Ok(message) = Message::parse(&bytes) {
            prop_assert!(is_valid(&message.text) && !message.text.contains(['\r', '\n']));
            prop_assert!(is_valid(&Texts::of(&message.text).withheld("a notice")));
        }
    }
}
