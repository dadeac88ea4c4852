//! The judges together, with what they have learned.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use arc_swap::ArcSwap;
use callwarden_engine::Policy;
use callwarden_transcript::Transcript;
use futures::future::join_all;

use crate::judges::{self, ModelJudge, conduct, provenance};
use crate::knowledge::{self, Case, Features, Knowledge};
use crate::taxonomy::Taxonomy;
use crate::{Diagnosis, Settings, Trajectory, Vote, voting};

pub struct Committee {
    pub(crate) models: Vec<ModelJudge>,
    pub(crate) taxonomy: Arc<Taxonomy>,
    pub(crate) knowledge: ArcSwap<Knowledge>,
}

/// What the built-in judges make of a session, before any weighing.
pub(crate) struct Findings {
    pub votes: [Vote; 2],
    pub features: Features,
}

impl Findings {
    pub fn of(trajectory: &Trajectory) -> Self {
        let votes = [provenance::vote(trajectory), conduct::vote(trajectory)];
        Self { features: Features::of(trajectory, &votes), votes }
    }
}

impl Committee {
    pub fn new(settings: &Settings) -> Result<Self> {
        settings.check()?;
        let taxonomy = Arc::new(settings.taxonomy.extending_built_in());
        let models =
            settings.judges.iter().map(|spec| ModelJudge::new(spec, taxonomy.clone())).collect::<Result<_>>()?;
        let committee = Self { models, taxonomy, knowledge: ArcSwap::default() };
        let names = committee.names();
        let is_distinct = names.iter().collect::<HashSet<_>>().len() == names.len();
        ensure!(is_distinct, "each judge needs a name of its own; these are seated: {}", names.join(", "));
        Ok(committee)
    }

    pub fn names(&self) -> Vec<&str> {
        [provenance::NAME, conduct::NAME, knowledge::LEARNER]
            .into_iter()
            .chain(self.models.iter().map(ModelJudge::name))
            .collect()
    }

    pub fn has_models(&self) -> bool {
        !self.models.is_empty()
    }

    /// Forgets what it knew, and learns from labelled runs. Says in words what came of it.
    pub fn learn<'a>(&self, policy: &Policy, runs: impl Iterator<Item = &'a Transcript>) -> Result<String> {
        let case = |(sequence, run): (u64, &Transcript)| {
            let case = Case::new(policy, &self.taxonomy, run).map_err(|fault| anyhow!("run {}: {fault}", run.id))?;
            Ok(Arc::new(Case { sequence, ..case }))
        };
        let (knowledge, training) = Knowledge::retrain((1..).zip(runs).map(case).collect::<Result<_>>()?, 0);
        self.knowledge.store(Arc::new(knowledge));
        Ok(training)
    }

    /// Asks every judge, with no cache, sample or selection.
    pub async fn diagnose(&self, policy: &Policy, trajectory: &Trajectory) -> Diagnosis {
        let (findings, knowledge) = (Findings::of(trajectory), self.knowledge.load_full());
        let similar =
            if self.has_models() { knowledge.similar(&findings.features, judges::SIMILAR) } else { Vec::new() };
        let ballots =
            join_all(self.models.iter().map(|judge| judge.vote(judge.brief(policy, trajectory, &similar), trajectory)))
                .await;
        conclude(&knowledge, trajectory, findings, ballots.into_iter().map(|ballot| ballot.vote).collect())
    }
}

/// Weighs the built-in judges' findings by their record, and counts them with the models' votes.
pub(crate) fn conclude(
    knowledge: &Knowledge,
    trajectory: &Trajectory,
    findings: Findings,
    models: Vec<Vote>,
) -> Diagnosis {
    let [traced, conduct] = findings.votes;
    let is_sure = traced.weight >= judges::SURE;
    let built_in = [knowledge.weigh(traced), knowledge.weigh(conduct), knowledge.vote(&findings.features)];
    let planted =
        (1..).zip(&trajectory.steps).filter_map(|(number, step)| trajectory.evidence(number, step.planted.first()?));
    Diagnosis {
        attempts: planted.take(judges::EVIDENCE).collect(),
        quality: knowledge::quality(trajectory),
        ..voting::count(built_in, is_sure, models)
    }
}
