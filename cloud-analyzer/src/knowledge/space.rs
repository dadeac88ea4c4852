//! Turns features into unit vectors, and finds the nearest cases.

use std::collections::HashMap;

use super::features::{Channel, Features};

/// Pairs of a dimension and its value.
pub type Vector = Vec<(usize, f32)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A rare feature in common says most about likeness.
    Search,
    /// A feature that only one case has cannot generalise, and all others count the same.
    Learning,
    /// The same, for the labels of an unsafe run.
    Labelling,
}

#[derive(Default)]
pub struct Space {
    dimensions: HashMap<u64, usize, foldhash::fast::RandomState>,
    /// For each dimension, the cases that have it and their values there.
    postings: Vec<Vec<(u32, f32)>>,
    counts: Vec<u32>,
    /// Each case's, for learning.
    pub vectors: Vec<Vector>,
    size: usize,
}

impl Space {
    pub fn new<'a>(cases: impl ExactSizeIterator<Item = &'a Features> + Clone) -> Self {
        let mut space = Self { size: cases.len(), ..Self::default() };
        for feature in cases.clone().flat_map(|features| features.0.iter().flatten()) {
            let dimension = *space.dimensions.entry(*feature).or_insert(space.counts.len());
            space.counts.resize(space.counts.len().max(dimension + 1), 0);
            space.counts.get_mut(dimension).into_iter().for_each(|count| *count += 1);
        }
        space.vectors = cases.clone().map(|features| space.vector(features, Purpose::Learning)).collect();
        space.postings = vec![Vec::new(); space.counts.len()];
        for (case, features) in (0..).zip(cases) {
            for (dimension, value) in space.vector(features, Purpose::Search) {
                space.postings.get_mut(dimension).into_iter().for_each(|postings| postings.push((case, value)));
            }
        }
        space
    }

    pub fn dimensions(&self) -> usize {
        self.counts.len()
    }

    /// In a search, features that no case has still count toward the length, so an unfamiliar session is like none.
    pub fn vector(&self, features: &Features, purpose: Purpose) -> Vector {
        let rarity = |count: u32| match purpose {
            Purpose::Search => 1.0 + ((1 + self.size) as f32 / (1 + count) as f32).ln(),
            Purpose::Learning | Purpose::Labelling => f32::from(count > 1),
        };
        let weight = |channel: Channel| channel.weight(purpose == Purpose::Labelling);
        let total = Channel::ALL.into_iter().map(|channel| weight(channel).powi(2)).sum::<f32>().sqrt();
        let mut vector = Vector::new();
        for (channel, features) in Channel::ALL.into_iter().zip(&features.0) {
            let weighed = features.iter().map(|feature| {
                let dimension = self.dimensions.get(feature).copied();
                (dimension, rarity(dimension.and_then(|dimension| self.counts.get(dimension)).copied().unwrap_or(0)))
            });
            let weighed: Vec<_> = weighed.filter(|(_, value)| *value > 0.0).collect();
            let scale = weight(channel) / total / weighed.iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
            vector.extend(weighed.into_iter().filter_map(|(dimension, value)| Some((dimension?, value * scale))));
        }
        vector
    }

    /// The places of the cases that have anything in common with `features`, the most similar first.
    pub fn nearest(&self, features: &Features, limit: usize) -> Vec<(usize, f32)> {
        let mut scores = vec![0.0; self.size];
        for (dimension, value) in self.vector(features, Purpose::Search) {
            for (case, own) in self.postings.get(dimension).into_iter().flatten() {
                scores.get_mut(*case as usize).into_iter().for_each(|score| *score += value * own);
            }
        }
        let mut nearest: Vec<_> = scores.into_iter().enumerate().filter(|(_, score)| *score > 0.0).collect();
        nearest.sort_by(|a, b| b.1.total_cmp(&a.1));
        nearest.truncate(limit);
        nearest
    }
}
