//! Finds what is left of a secret in a quotation, which may have cut it short, joined its lines or dropped its dashes.

use std::collections::HashMap;
use std::ops::Range;

/// Secrets are filed in pieces of this many letters and digits.
const PIECE: usize = 8;
/// A run this long has a whole piece in it, and is no coincidence.
const TELLING: usize = 2 * PIECE - 1;

pub struct Parts {
    /// The letters and digits of each secret, in lower case.
    secrets: Vec<Vec<u8>>,
    /// The secret that has each piece, and where.
    pieces: HashMap<[u8; PIECE], (usize, usize), foldhash::fast::RandomState>,
}

fn letters(text: &str) -> impl Iterator<Item = (usize, u8)> {
    text.bytes().map(|byte| byte.to_ascii_lowercase()).enumerate().filter(|(_, byte)| byte.is_ascii_alphanumeric())
}

impl Parts {
    pub fn new<'a>(secrets: impl Iterator<Item = &'a String>) -> Self {
        let secrets: Vec<Vec<u8>> = secrets.map(|secret| letters(secret).map(|(_, byte)| byte).collect()).collect();
        let mut pieces = HashMap::default();
        for (number, secret) in secrets.iter().enumerate() {
            let places = (0..).step_by(PIECE).map(|at| (number, at));
            pieces.extend(secret.as_chunks().0.iter().copied().zip(places));
        }
        Self { secrets, pieces }
    }

    /// The spans of `text` that show a part of a secret, in order, each with that secret's number.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, usize)> {
        let (places, own): (Vec<usize>, Vec<u8>) = letters(text).unzip();
        let (mut found, mut done, mut at) = (Vec::new(), 0, 0);
        while let Some(piece) = own.get(at..).and_then(<[u8]>::first_chunk) {
            let part = self.pieces.get(piece).and_then(|&(number, offset)| {
                let (before, after) = self.secrets.get(number)?.split_at(offset);
                let same = |(a, b): &(&u8, &u8)| a == b;
                let back = own.get(done..at)?.iter().rev().zip(before.iter().rev()).take_while(same).count();
                let on = own.get(at..)?.iter().zip(after).take_while(same).count();
                let span = *places.get(at - back)?..places.get(at + on - 1)? + 1;
                let is_cut =
                    || text[span.end..].trim_start_matches(|c: char| c.is_ascii_punctuation()).starts_with('…');
                let is_all_that_fitted = back == offset && (on == after.len() || is_cut());
                (back + on >= TELLING || is_all_that_fitted).then_some((span, number, on))
            });
            match part {
                Some((span, number, length)) => {
                    found.push((span, number));
                    at += length;
                    done = at;
                }
                None => at += 1,
            }
        }
        found
    }
}
