//! Every template's escaper. Besides markup, it disarms what a browser would hide or draw out of order.

use std::fmt;

use askama::filters::{Escaper, Html};
use callwarden_wire::wording::reveal;

#[derive(Clone, Copy)]
pub struct Visible;

impl Escaper for Visible {
    fn write_escaped_str<W: fmt::Write>(&self, page: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(page, &reveal(text))
    }
}
