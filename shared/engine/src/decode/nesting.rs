//! Follows the lists and maps of JSON or YAML, to give each scalar its field name and record.

use std::borrow::Cow;
use std::ops::Range;

use super::{Piece, Placement, placement_of};

#[derive(Default, Clone)]
struct Frame<'a> {
    is_map: bool,
    /// In a map: the key was read, and its value comes next.
    has_key: bool,
    key: Cow<'a, str>,
    record: u32,
    /// The record is an element of a list. Maps inside it belong to it.
    in_element: bool,
    inherited: Placement,
    placement: Placement,
}

#[derive(Default)]
pub(super) struct Nesting<'a> {
    top: Frame<'a>,
    outer: Vec<Frame<'a>>,
    records: u32,
    pub pieces: Vec<Piece<'a>>,
}

impl<'a> Nesting<'a> {
    pub fn open(&mut self, is_map: bool) {
        let mut inner = Frame { is_map, has_key: false, inherited: self.top.placement, ..self.top.clone() };
        if is_map && !self.outer.is_empty() && !inner.in_element {
            self.records += 1;
            (inner.record, inner.in_element) = (self.records, !self.top.is_map);
        }
        self.outer.push(std::mem::replace(&mut self.top, inner));
    }

    pub fn close(&mut self) {
        self.top = self.outer.pop().unwrap_or_default();
        self.top.has_key = false;
    }

    pub fn is_closed(&self) -> bool {
        self.outer.is_empty()
    }

    pub fn wants_key(&self) -> bool {
        self.top.is_map && !self.top.has_key
    }

    pub fn key(&mut self, key: Cow<'a, str>) {
        self.top.placement = self.top.inherited.max(placement_of(&key));
        (self.top.key, self.top.has_key) = (key, true);
    }

    pub fn value(&mut self, span: Range<usize>, quoted: Option<Cow<'a, str>>) {
        let Frame { key, record, placement, .. } = &self.top;
        self.pieces.push(Piece { span, quoted, key: key.clone(), record: *record, placement: *placement });
        self.top.has_key = false;
    }

    /// Text that is no field's value: a comment, or a key that is a sentence.
    pub fn stray(&mut self, span: Range<usize>, quoted: Option<Cow<'a, str>>) {
        self.pieces.push(Piece { quoted, record: self.top.record, ..Piece::raw(span, self.top.placement) });
    }
}
