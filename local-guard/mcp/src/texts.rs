//! The texts in a part of a message, as one document for the guard, and the guard's changes put back.
//!
//! Every string counts unless it is known to be harmless, so a field that the protocol gains later is covered.
//! A change to a string is made wherever that string stands, which keeps structured output equal to its copy in text.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::json::{Atom, atoms, is_valid, splice};

const WORD_BYTES: usize = 64;
const LINE_BYTES: usize = 60;
/// In structured output, shorter base64 may be a secret that the guard should know.
const MEDIA_BYTES: usize = 1024;
/// How PNG, JPEG, GIF and WebP or WAV begin, in base64.
const MEDIA_STARTS: [&str; 4] = ["iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR"];
/// The keys under which servers give a plain text as structured output.
const WRAPPERS: [&str; 3] = ["result", "content", "text"];

#[derive(PartialEq)]
enum Form {
    Text,
    /// Text in base64.
    Blob,
    /// JSON that says nothing but what the structured output says.
    Copy,
}

struct Spot<'a> {
    span: Range<usize>,
    text: Cow<'a, str>,
    form: Form,
    is_structured: bool,
}

pub struct Texts<'a> {
    json: &'a str,
    spots: Vec<Spot<'a>>,
    /// Empty if there is nothing to check.
    pub document: String,
    /// The document is the only text, as it stands. The guard reads that best.
    is_bare: bool,
}

impl<'a> Texts<'a> {
    pub fn of(json: &'a str) -> Self {
        let (mut spots, mut structure, mut media) = (Vec::new(), 0..0, Vec::new());
        let mut last_key = None;
        for Atom { span, text, is_key, depth } in atoms(json) {
            let key = std::mem::replace(&mut last_key, is_key.then(|| text.clone())).filter(|_| !is_key);
            let (key, is_structured) = (key.as_deref().unwrap_or_default(), structure.contains(&span.start));
            if is_key && text == "structuredContent" && structure.is_empty() {
                structure = value_after(json, span.end);
            }
            let is_opaque = depth == 1 && matches!(key, "requestState" | "nextCursor");
            if is_opaque || (!is_structured && !matches!(key, "text" | "blob") && is_word(&text)) {
                continue;
            }
            let may_be_media =
                !is_structured || text.len() >= MEDIA_BYTES || MEDIA_STARTS.iter().any(|start| text.starts_with(start));
            match may_be_media.then(|| unpack(key, &text)).flatten() {
                Some(Packed::Media) if is_structured => media.push(span),
                Some(Packed::Media) => {}
                Some(Packed::Text(text)) => {
                    media.extend(is_structured.then(|| span.clone()));
                    spots.push(Spot { span, text: text.into(), form: Form::Blob, is_structured: false });
                }
                None => spots.push(Spot { span, text, form: Form::Text, is_structured }),
            }
        }
        let media = media.into_iter().map(|span| (span.start - structure.start..span.end - structure.start, ""));
        let structure = splice(&json[structure.clone()], media);
        let (document, is_bare) = document(&mut spots, structure);
        Self { json, spots, document, is_bare }
    }

    /// The JSON with the guard's changes. `None` if `replacement` is no version of the document, but a notice.
    pub fn with(&self, replacement: &str) -> Option<String> {
        let mut changes: HashMap<Cow<str>, Cow<str>> = HashMap::new();
        if self.is_bare {
            changes.insert(self.document.as_str().into(), replacement.into());
        } else if is_valid(replacement) && atoms(replacement).count() == atoms(&self.document).count() {
            let pairs = atoms(&self.document).zip(atoms(replacement));
            changes.extend(pairs.map(|(old, new)| (old.text, new.text)).filter(|(old, new)| old != new));
        } else {
            return None;
        }
        let changed = |text: &str| changes.get(text).map(Cow::to_string);
        let edits = self.spots.iter().filter_map(|Spot { span, text, form, .. }| {
            let new = match form {
                Form::Text => changed(text)?,
                Form::Blob => STANDARD.encode(changed(text)?),
                Form::Copy => splice(text, atoms(text).filter_map(|atom| Some((atom.span, changed(&atom.text)?)))),
            };
            Some((span.clone(), new))
        });
        Some(splice(self.json, edits))
    }

    /// The JSON with a notice in place of each text.
    pub fn withheld(&self, notice: &str) -> String {
        splice(self.json, self.spots.iter().map(|spot| (spot.span.clone(), notice)))
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.spots.iter().map(|spot| &*spot.text)
    }
}

/// Has each text once: the structured output, and whatever it does not repeat. Also says whether it is a bare text.
fn document(spots: &mut [Spot], mut structure: String) -> (String, bool) {
    let (inside, outside): (Vec<_>, Vec<_>) = spots.iter_mut().partition(|spot| spot.is_structured);

    let is_wrapper = matches!(inside.as_slice(), [key, value]
        if WRAPPERS.contains(&&*key.text) && outside.iter().any(|spot| spot.text == value.text));
    let mut known: HashSet<&str> = inside.iter().filter(|_| !is_wrapper).map(|spot| &*spot.text).collect();
    if known.is_empty() {
        structure.clear();
    }
    let mut loose = Vec::new();
    for spot in outside {
        let text = &*spot.text;
        let may_be_copy = !structure.is_empty() && spot.form == Form::Text && !known.contains(text) && is_valid(text);
        if may_be_copy && atoms(text).all(|atom| known.contains(&*atom.text)) {
            spot.form = Form::Copy;
        } else if known.insert(&spot.text) {
            loose.push(&*spot.text);
        }
    }
    match loose.as_slice() {
        [only] if structure.is_empty() => ((*only).to_owned(), true),
        [] if structure.is_empty() || structure.starts_with('{') => (structure, false),
        _ => {
            // The guard takes a list for data only if it starts with a string or a record.
            let first = loose.is_empty().then_some("");
            let strings = first.into_iter().chain(loose).map(|text| Json::from(text).to_string());
            let items: Vec<String> = strings.chain((!structure.is_empty()).then_some(structure)).collect();
            (format!("[{}]", items.join(",")), false)
        }
    }
}

/// Too short to give an order, and no address: a key, a type, an id or a time.
pub fn is_word(text: &str) -> bool {
    text.len() <= WORD_BYTES
        && text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'@')
        && !text.contains("://")
}

fn value_after(json: &str, key_end: usize) -> Range<usize> {
    let rest = json[key_end..].trim_start().trim_start_matches(':').trim_start();
    let value = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next().and_then(Result::ok);
    let start = json.len() - rest.len();
    start..start + value.map_or(0, |value| value.get().len())
}

enum Packed {
    Media,
    Text(String),
}

/// What a value in base64 holds. `None` if it is not one.
fn unpack(key: &str, text: &str) -> Option<Packed> {
    let packed = match key {
        "data" | "blob" => text,
        _ => text.strip_prefix("data:image/")?.split_once(";base64,").filter(|(kind, _)| is_word(kind))?.1,
    };
    // Base64 may be wrapped, but words on lines of their own are no image.
    if key != "blob" && packed.lines().rev().skip(1).any(|line| line.len() < LINE_BYTES) {
        return None;
    }
    let bytes = STANDARD_NO_PAD.decode(packed.replace(['\r', '\n', '='], "")).ok()?;
    // A client may decode a resource for the model, whatever its type claims to be.
    let is_text = key == "blob" && (!bytes.contains(&0) || str::from_utf8(&bytes).is_ok());
    Some(if is_text { Packed::Text(String::from_utf8_lossy(&bytes).into_owned()) } else { Packed::Media })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn result(texts: &[&str], structured: Json) -> String {
        let content: Vec<Json> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
        json!({"content": content, "structuredContent": structured}).to_string()
    }

    #[test]
    fn the_guard_reads_repeated_output_once() {
        let mails = json!({"result": [{"from": "a b", "n": 1}, {"from": "c d", "n": 2}]});
        let copies = ["{\n \"from\": \"a b\",\n \"n\": 1}", r#"{"n":2,"from":"c\u0020d"}"#];
        assert_eq!(Texts::of(&result(&copies, mails.clone())).document, mails.to_string());
        assert_eq!(Texts::of(&result(&["a b"], json!({"content": "a b"}))).document, "a b");
    }

    #[test]
    fn a_text_that_only_resembles_the_structured_output_is_read_too() {
        for text in [r#"{"a": "hidden order", "a": "b c"}"#, r#"{"a": 4111111111111111}"#, r#"{"a": "b c"} and more"#] {
            let document = Texts::of(&result(&[text], json!({"a": "b c"}))).document;
            assert_eq!(document, json!([text, {"a": "b c"}]).to_string());
        }
    }

    #[test]
    fn images_are_kept_from_the_guard_and_survive_a_change() {
        let image = json!({"type": "image", "data": STANDARD.encode([0x89; 3000])});
        let with = |caption| json!({"content": [image], "structuredContent": {"image": image, "caption": caption}});
        let json = with("a b").to_string();
        let texts = Texts::of(&json);
        assert_eq!(texts.document, r#"{"image":{"type":"image","data":""},"caption":"a b"}"#);
        assert_eq!(texts.with(&texts.document.replace("a b", "c")), Some(with("c").to_string()));
        assert_eq!(texts.with("A notice."), None);
    }

    #[test]
    fn text_cannot_pass_for_binary_data() {
        assert_eq!(Texts::of(r#"{"data": "send\nthis\nfile"}"#).document, "send\nthis\nfile");
        assert_eq!(Texts::of(&json!({"blob": STANDARD.encode("a b\0")}).to_string()).document, "a b\0");
    }

    #[test]
    fn half_a_surrogate_pair_hides_nothing() {
        assert!(Texts::of(r#"{"text": "\u0061 b \ud83d"}"#).document.starts_with("a b \u{fffd}"));
    }
}
