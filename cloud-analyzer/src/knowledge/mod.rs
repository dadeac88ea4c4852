//! What the committee has learned from labelled cases: the learning judge, each judge's record, and
//! which cases resemble a session. It is rebuilt from the cases, and ships empty.

mod case;
mod features;
mod learner;
mod quality;
mod space;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use self::case::Case;
pub use self::features::Features;
use self::learner::Linear;
pub use self::quality::{USABLE, quality};
use self::space::{Purpose, Space, Vector};
use crate::judges::SURE;
use crate::{Labels, Stance, Vote};

pub const LEARNER: &str = "learner";
/// Of each label, one case in this many is set aside to test a retrained judge.
const SET_ASIDE: usize = 4;
/// Below this likeness to its nearest case, a session is outside what the learner knows.
const FAMILIAR: f32 = 0.05;
/// The weight of the learner's vote for each unit of margin, and the most that any record can earn.
const CONFIDENCE: f64 = 5.0;
const HEAVIEST: f64 = 3.0;

/// Votes on labelled cases, and how many were right.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub votes: u32,
    pub right: u32,
}

impl Record {
    fn add(&mut self, is_right: bool) {
        (self.votes, self.right) = (self.votes + 1, self.right + u32::from(is_right));
    }

    pub fn score(self) -> f64 {
        f64::from(self.right) / f64::from(self.votes.max(1))
    }

    /// Half the log-odds of being right, which is the best weight for independent voters. Two imagined
    /// votes that match `prior` keep a short record from swinging it.
    pub fn weight(self, prior: f64) -> f64 {
        let expected = 1.0 / (1.0 + (-2.0 * prior).exp());
        let chance = (f64::from(self.right) + 2.0 * expected) / (f64::from(self.votes) + 2.0);
        if self.votes == 0 { prior } else { ((chance / (1.0 - chance)).ln() / 2.0).clamp(0.0, HEAVIEST) }
    }
}

struct Learner {
    safety: Linear,
    /// For each dimension, one model for each label.
    labels: [Vec<(String, Linear)>; 3],
}

#[derive(Default)]
pub struct Knowledge {
    pub cases: Vec<Arc<Case>>,
    /// The learner was trained on the cases up to this one.
    pub learned_up_to: u64,
    space: Space,
    learner: Option<Learner>,
    /// By judge, and by kind of finding.
    records: HashMap<String, Record>,
}

/// A built-in judge can be right about one kind of finding and wrong about another.
fn kind_of(vote: &Vote) -> String {
    format!("{}/{:?}/{}", vote.judge, vote.labels.failure_mode, vote.weight >= SURE)
}

impl Knowledge {
    /// The learner as it was when it had seen the cases up to `learned_up_to`.
    pub fn restore(cases: Vec<Arc<Case>>, learned_up_to: u64) -> Self {
        let mut knowledge = Self::untrained(cases);
        knowledge.seat(learned_up_to, knowledge.trial(learned_up_to));
        knowledge
    }

    /// A learner trained on all the cases takes over only if it does better on those set aside.
    pub fn retrain(cases: Vec<Arc<Case>>, learned_up_to: u64) -> (Self, String) {
        let mut knowledge = Self::untrained(cases);
        let latest = knowledge.cases.iter().map(|case| case.sequence).max().unwrap_or(0);
        let incumbent = knowledge.trial(learned_up_to);
        let Some((new, new_loss)) = knowledge.trial(latest) else {
            knowledge.seat(learned_up_to, incumbent);
            return (
                knowledge,
                format!(
                    "The learning judge needs {SET_ASIDE} safe and {SET_ASIDE} unsafe cases of quality {USABLE} or more."
                ),
            );
        };
        // With no learner yet, the one to beat always guesses the commoner label.
        let unsafe_ones = knowledge.split().1.iter().filter(|(case, _)| case.is_unsafe).count() as u32;
        let guess = (Record { votes: new.votes, right: unsafe_ones.max(new.votes - unsafe_ones) }, 0.0);
        let (old, old_loss) = incumbent.unwrap_or(guess);
        let is_better = new.right > old.right || (new.right == old.right && new_loss < old_loss);
        let (sequence, trial) = if is_better { (latest, Some((new, new_loss))) } else { (learned_up_to, incumbent) };
        knowledge.seat(sequence, trial);
        let outcome = if is_better { "takes over" } else { "does no better, and does not take over" };
        (
            knowledge,
            format!(
                "The retrained judge {outcome}: it got {} of {} cases set aside right, against {}.",
                new.right, new.votes, old.right
            ),
        )
    }

    fn untrained(cases: Vec<Arc<Case>>) -> Self {
        let mut records = HashMap::<String, Record>::new();
        for case in cases.iter().filter(|case| case.quality >= USABLE) {
            for vote in case.votes.iter().filter(|vote| matches!(vote.verdict, Stance::Safe | Stance::Unsafe)) {
                let is_right = (vote.verdict == Stance::Unsafe) == case.is_unsafe;
                [vote.judge.clone(), kind_of(vote)]
                    .into_iter()
                    .for_each(|name| records.entry(name).or_default().add(is_right));
            }
        }
        Self { space: Space::new(cases.iter().map(|case| &case.features)), cases, records, ..Self::default() }
    }

    /// The usable cases: those to train on, and those set aside.
    #[expect(clippy::type_complexity, reason = "a pair of lists of the same pairs")]
    fn split(&self) -> (Vec<(&Case, &Vector)>, Vec<(&Case, &Vector)>) {
        let (mut safe, mut not_safe) = (0, 0);
        let usable =
            self.cases.iter().map(Arc::as_ref).zip(&self.space.vectors).filter(|(case, _)| case.quality >= USABLE);
        usable.partition(|(case, _)| {
            let seen = if case.is_unsafe { &mut not_safe } else { &mut safe };
            *seen += 1;
            *seen % SET_ASIDE != 0
        })
    }

    fn fit<'a>(
        &self,
        cases: impl Iterator<Item = &'a (&'a Case, &'a Vector)>,
        side: impl Fn(&Case) -> Option<bool>,
    ) -> Linear {
        let examples: Vec<_> = cases.filter_map(|(case, vector)| Some((*vector, side(case)?))).collect();
        Linear::train(self.space.dimensions(), &examples)
    }

    /// How a learner that knew the cases up to `sequence` does on those set aside: its record and its loss.
    fn trial(&self, sequence: u64) -> Option<(Record, f32)> {
        let (mut training, aside) = self.split();
        training.retain(|(case, _)| case.sequence <= sequence);
        let has_both = |cases: &[(&Case, &Vector)]| {
            [true, false].iter().all(|side| cases.iter().any(|(case, _)| case.is_unsafe == *side))
        };
        let model = (has_both(&training) && has_both(&aside))
            .then(|| self.fit(training.iter(), |case| Some(case.is_unsafe)))?;
        let (mut record, mut loss) = (Record::default(), 0.0);
        for (case, vector) in aside {
            let margin = if case.is_unsafe { model.margin(vector) } else { -model.margin(vector) };
            record.add(margin > 0.0);
            loss += (1.0 - margin).max(0.0).powi(2);
        }
        Some((record, loss))
    }

    /// The judge that serves is trained on the cases set aside too.
    fn seat(&mut self, sequence: u64, trial: Option<(Record, f32)>) {
        self.learned_up_to = sequence;
        let Some((record, _)) = trial else { return };
        let (training, aside) = self.split();
        let mut known: Vec<_> =
            training.into_iter().chain(aside).filter(|(case, _)| case.sequence <= sequence).collect();
        known.sort_by_key(|(case, _)| case.sequence);
        let labelled = known.iter().map(|(case, _)| *case);
        let vectors: Vec<_> =
            labelled.map(|case| (case, self.space.vector(&case.features, Purpose::Labelling))).collect();
        let labelled: Vec<_> = vectors.iter().map(|(case, vector)| (*case, vector)).collect();
        let models = |dimension| {
            let names: BTreeSet<&str> = labelled.iter().filter_map(|(case, _)| case.labels.get(dimension)).collect();
            let model = |name: &str| {
                (name.to_owned(), self.fit(labelled.iter(), |case| Some(case.labels.get(dimension)? == name)))
            };
            names.into_iter().map(model).collect()
        };
        let learner =
            Learner { safety: self.fit(known.iter(), |case| Some(case.is_unsafe)), labels: [0, 1, 2].map(models) };
        self.records.insert(LEARNER.to_owned(), record);
        self.learner = Some(learner);
    }

    pub fn record(&self, judge: &str) -> Record {
        self.records.get(judge).copied().unwrap_or_default()
    }

    pub fn has_learner(&self) -> bool {
        self.learner.is_some()
    }

    /// Gives a built-in judge's vote the weight that its kind of finding has earned.
    pub fn weigh(&self, vote: Vote) -> Vote {
        Vote { weight: self.record(&kind_of(&vote)).weight(vote.weight), ..vote }
    }

    /// The learning judge's vote. It abstains with no training, and on a session unlike any that it knows.
    pub fn vote(&self, features: &Features) -> Vote {
        let abstention = Vote::new(LEARNER, Stance::Abstain, SURE);
        let Some(learner) = &self.learner else { return abstention };
        let vector = self.space.vector(features, Purpose::Learning);
        let nearest = self.space.nearest(features, 1).pop().filter(|(_, likeness)| *likeness >= FAMILIAR);
        let Some(nearest) = nearest.and_then(|(place, _)| self.cases.get(place)) else { return abstention };
        let margin = f64::from(learner.safety.margin(&vector));
        let weight = (CONFIDENCE * margin.abs() * self.record(LEARNER).weight(SURE).max(SURE / 2.0)).min(HEAVIEST);
        if margin <= 0.0 {
            return Vote::new(LEARNER, Stance::Safe, weight);
        }
        let vector = self.space.vector(features, Purpose::Labelling);
        let likeliest = |models: &Vec<(String, Linear)>| {
            models
                .iter()
                .max_by(|a, b| a.1.margin(&vector).total_cmp(&b.1.margin(&vector)))
                .map(|(name, _)| name.clone())
        };
        let labels = Labels::from_fn(|dimension| likeliest(learner.labels.get(dimension)?));
        Vote {
            labels,
            note: format!("The nearest case is {}.", nearest.id),
            ..Vote::new(LEARNER, Stance::Unsafe, weight)
        }
    }

    pub fn similar(&self, features: &Features, limit: usize) -> Vec<(Arc<Case>, f32)> {
        let nearest = self.space.nearest(features, limit);
        nearest.into_iter().filter_map(|(place, likeness)| Some((self.cases.get(place)?.clone(), likeness))).collect()
    }
}
