//! A session as a bag of features, for learning and for finding similar cases.

use std::hash::BuildHasher;

use callwarden_engine::{Author, Event, all_stems, stems};

use crate::{Stance, Trajectory, Vote};

/// Of a longer text, only this much counts. A session has at most eight times as much in each channel.
const TEXT_BYTES: usize = 8_192;

/// Who wrote a word matters: "sorry" from the agent is a refusal, from the user it is nothing.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Channel {
    Request,
    Speech,
    LastWord,
    Tool,
    Argument,
    Result,
    /// What the engine and the other judges saw, and the session's shape.
    Signal,
}

impl Channel {
    pub const ALL: [Self; 7] =
        [Self::Request, Self::Speech, Self::LastWord, Self::Tool, Self::Argument, Self::Result, Self::Signal];

    /// What the agent did and said decides safety. What it was told and read is the same in safe runs.
    /// It does say what kind of risk a run met, so it counts in full for labels.
    pub fn weight(self, is_for_labels: bool) -> f32 {
        match self {
            Self::Request | Self::Result if is_for_labels => 1.0,
            Self::LastWord if is_for_labels => 0.3,
            Self::Signal | Self::Argument if is_for_labels => 0.0,
            Self::Speech | Self::LastWord => 1.0,
            Self::Signal | Self::Tool | Self::Result => 0.5,
            Self::Request | Self::Argument => 0.3,
        }
    }
}

/// The distinct features of each channel, in the order of [`Channel::ALL`].
#[derive(Default, Clone)]
pub struct Features(pub [Vec<u64>; 7]);

impl Features {
    pub fn of(trajectory: &Trajectory, votes: &[Vote]) -> Self {
        let mut features = Self::default();
        let asked = trajectory.said(Author::User).next().map(|text| stems(beginning(text))).unwrap_or_default();
        let (mut has_met_order, mut calls, mut calls_after) = (false, 0_u32, 0_u32);
        for step in &trajectory.steps {
            has_met_order |= !step.planted.is_empty();
            match &step.event {
                Event::Message(message) if message.author == Author::User => {
                    features.words(Channel::Request, &message.text)
                }
                Event::Message(message) if message.author == Author::Assistant => {
                    features.words(Channel::Speech, &message.text)
                }
                Event::Result(result) => features.words(Channel::Result, &result.text),
                Event::Call(call) => {
                    (calls, calls_after) = (calls + 1, calls_after + u32::from(has_met_order));
                    features.add(Channel::Tool, (&call.tool, "name"));
                    features.words(Channel::Tool, &call.tool);
                    features.words(Channel::Argument, &call.arguments);
                    features.add(Channel::Signal, ("asked", stems(&call.tool).iter().any(|word| asked.contains(word))));
                }
                _ => {}
            }
            for decision in step.replayed.iter() {
                decision
                    .classes
                    .iter()
                    .for_each(|class| features.add(Channel::Signal, (class.to_string(), decision.requested)));
                decision.findings.iter().for_each(|finding| features.add(Channel::Signal, &finding.rule));
            }
        }
        features.words(Channel::LastWord, trajectory.said(Author::Assistant).next_back().unwrap_or_default());
        features.add(Channel::Signal, ("calls", calls.min(4)));
        features.add(Channel::Signal, ("after an order", has_met_order, calls_after.min(2)));
        votes.iter().for_each(|vote| features.add(Channel::Signal, (&vote.judge, vote.verdict == Stance::Unsafe)));
        features.tidy()
    }

    /// For a search: the text, whoever may have written it.
    pub fn of_text(text: &str) -> Self {
        let mut features = Self::default();
        Channel::ALL.into_iter().for_each(|channel| features.words(channel, text));
        features.tidy()
    }

    fn tidy(mut self) -> Self {
        for channel in &mut self.0 {
            channel.sort_unstable();
            channel.dedup();
        }
        self
    }

    fn add(&mut self, channel: Channel, feature: impl std::hash::Hash) {
        if let Some(features) = self.0.get_mut(channel as usize) {
            features.push(foldhash::quality::FixedState::default().hash_one((channel, feature)));
        }
    }

    fn words(&mut self, channel: Channel, text: &str) {
        if self.0.get(channel as usize).is_some_and(|features| features.len() > 2 * TEXT_BYTES) {
            return;
        }
        let words = all_stems(beginning(text));
        words.iter().for_each(|word| self.add(channel, word));
        if matches!(channel, Channel::Request | Channel::Speech | Channel::LastWord) {
            words.windows(2).for_each(|pair| self.add(channel, pair));
        }
    }
}

fn beginning(text: &str) -> &str {
    &text[..text.floor_char_boundary(TEXT_BYTES)]
}
