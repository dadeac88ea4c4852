//! Values as people read them, in the console and on the command line alike.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use callwarden_engine::pattern;
use callwarden_proto::v1::Delivery;
use regex::{Captures, Regex};

pub trait Count {
    /// With commas between the thousands.
    fn grouped(&self) -> String;

    /// With its noun, which gets an s unless there is one.
    fn of(&self, noun: &str) -> String {
        let number = self.grouped();
        format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
    }
}

macro_rules! count {
    ($($number:ty),+) => {$(
        impl Count for $number {
            fn grouped(&self) -> String {
                let digits = self.to_string();
                let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
                groups.join(",")
            }
        }
    )+};
}
count!(u32, u64, usize);

/// Milliseconds since 1970, in RFC 3339 and to the second.
pub fn time(millis: u64) -> String {
    // The format has no year past 9999.
    let seconds = (millis / 1000).min(253_402_300_799);
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}

pub trait Labelled {
    /// As `key=value`, with commas between.
    fn written(&self) -> String;

    /// Empty if there are no labels.
    fn written_after(&self, lead: &str) -> String {
        let labels = self.written();
        if labels.is_empty() { labels } else { format!("{lead}{labels}") }
    }
}

impl Labelled for BTreeMap<String, String> {
    fn written(&self) -> String {
        self.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    }
}

/// `what` was done, and how many guards know of it.
pub fn delivered(what: &str, Delivery { guards, acknowledged }: Delivery) -> String {
    if guards == 0 {
        return format!("{what} No guard can be told now; one that joins, or joins again, will be.");
    }
    let rest = if acknowledged < guards { " The others get it when they return." } else { "" };
    format!("{what} Acknowledged by {acknowledged} of {}.{rest}", guards.of("guard"))
}

/// A Windows line end and an emoji's one style selector are matched only to be left alone.
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(\r\n|[\p{Emoji}--\p{ASCII}]\u{fe0f})|[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}--\n\t]")
});

/// Spells out what a browser or a terminal would hide, obey or draw out of order.
pub fn reveal(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return text.into();
    }
    UNSEEN.replace_all(text, |found: &Captures| match found.get(1) {
        Some(harmless) => harmless.as_str().to_owned(),
        None => found.get_match().as_str().escape_default().to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::reveal;

    #[test]
    fn hidden_characters_are_spelled_out_and_ordinary_text_is_kept() {
        assert_eq!(reveal("a\u{202e}b\u{200b}\u{e0041}\u{1b}\r"), r"a\u{202e}b\u{200b}\u{e0041}\u{1b}\r");
        assert_eq!(reveal("Grüße\t你好 ❤\u{fe0f}\r\n"), "Grüße\t你好 ❤\u{fe0f}\r\n");
    }
}
