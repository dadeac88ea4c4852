//! Long lists, a page at a time.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    pub page: u32,
}

pub struct Pager {
    /// From 1.
    pub page: usize,
    size: usize,
    has_more: bool,
    /// Ends where a further field of the query can follow.
    link: String,
}

impl Pager {
    pub fn new(link: impl Into<String>, page: u32, size: usize) -> Self {
        Self { page: page.max(1) as usize, size, has_more: false, link: link.into() }
    }

    pub fn skip(&self) -> usize {
        (self.page - 1) * self.size
    }

    /// One more than a page, to learn whether another follows.
    pub fn limit(&self) -> usize {
        self.size + 1
    }

    /// This page, of a list that begins with it.
    pub fn first_of<T>(&mut self, rest: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut rest = rest.into_iter();
        let shown = rest.by_ref().take(self.size).collect();
        self.has_more = rest.next().is_some();
        shown
    }

    /// This page, of the whole list.
    pub fn cut<T>(&mut self, all: impl IntoIterator<Item = T>) -> Vec<T> {
        self.first_of(all.into_iter().skip(self.skip()))
    }

    pub fn previous(&self) -> Option<String> {
        (self.page > 1).then(|| format!("{}page={}", self.link, self.page - 1))
    }

    pub fn next(&self) -> Option<String> {
        self.has_more.then(|| format!("{}page={}", self.link, self.page + 1))
    }
}
