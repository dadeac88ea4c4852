//! Every template's escaper. Besides markup, it disarms what a browser would hide or draw out of order.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use askama::filters::{Escaper, Html};
use callwarden_engine::pattern;
use regex::{Captures, Regex};

/// A Windows line end and an emoji's one style selector are matched only to be left alone.
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(\r\n|[\p{Emoji}--\p{ASCII}]\u{fe0f})|[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}--\n\t]")
});

pub fn reveal(text: &str) -> Cow<'_, str> {
    UNSEEN.replace_all(text, |found: &Captures| match found.get(1) {
        Some(harmless) => harmless.as_str().to_owned(),
        None => found.get_match().as_str().escape_default().to_string(),
    })
}

#[derive(Clone, Copy)]
pub struct Visible;

impl Escaper for Visible {
    fn write_escaped_str<W: fmt::Write>(&self, page: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(page, &reveal(text))
    }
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
