//! People's labels: from a reviewed session or a file into the knowledge base, and on to retraining.

use std::sync::Arc;

use anyhow::Result;
use callwarden_proto::v1::{LabelRequest, Learned, SessionDiagnosis, SessionRequest};
use callwarden_transcript::{Label, Transcript};
use tokio::task::block_in_place;

use crate::judges::ModelJudge;
use crate::knowledge::{Case, Knowledge, USABLE};
use crate::{Analyzer, Diagnosis, Trajectory, fleet, refusal, restriction};

const LEARNED_UP_TO: &str = "learned up to case";

impl Analyzer {
    /// Rebuilds what the committee had learned, from the stored cases.
    pub(crate) async fn recall(&self) -> Result<()> {
        let (published, mut cases) = (self.orders.latest(), Vec::new());
        loop {
            let page = self.store.cases_after(cases.last().map_or(0, |case: &Arc<Case>| case.sequence)).await?;
            if page.is_empty() {
                break;
            }
            for stored in page {
                let mut run = Transcript::parse(&stored.run).map_err(anyhow::Error::msg)?;
                // The operator may have taken a label out of the taxonomy since.
                let known =
                    self.committee.taxonomy.nearest(&run.label.as_ref().map(crate::Labels::of).unwrap_or_default());
                run.label = run.label.map(|label| Label {
                    risk_source: known.risk_source,
                    failure_mode: known.failure_mode,
                    harm: known.harm,
                    ..label
                });
                let mut case =
                    Case::new(&published.policy, &self.committee.taxonomy, &run).map_err(anyhow::Error::msg)?;
                case.votes.extend(stored.votes);
                cases.push(Arc::new(Case {
                    sequence: stored.sequence,
                    author: stored.author,
                    run: String::new(),
                    ..case
                }));
            }
        }
        self.committee.knowledge.store(Arc::new(Knowledge::restore(cases, self.store.counter(LEARNED_UP_TO).await?)));
        Ok(())
    }

    /// The session's latest diagnosis, and the session itself.
    pub(crate) async fn session(&self, request: &SessionRequest) -> Result<(SessionDiagnosis, Trajectory)> {
        let mut found = self.store.diagnoses_of(&request.session).await?;
        found.retain(|stored| request.guard.is_empty() || stored.guard == request.guard);
        let guards = found.iter().map(|stored| stored.guard.as_str()).collect::<Vec<_>>().join(", ");
        let stored = match (found.pop(), found.is_empty()) {
            (Some(only), true) => only,
            (Some(_), false) => {
                return Err(refusal(format!("several guards have this session; choose one with --guard: {guards}")));
            }
            (None, _) => return Err(refusal(format!("no session {} has been diagnosed", request.session))),
        };
        let history = self.store.history(&stored.guard, &stored.session).await?;
        let trajectory =
            block_in_place(|| Trajectory::of_history(&self.orders.latest().policy, &stored.session, history));
        Ok((stored, trajectory))
    }

    pub(crate) async fn label(&self, request: LabelRequest, author: &str) -> Result<Learned> {
        let (stored, trajectory) = self.session(&request.session.unwrap_or_default()).await?;
        let diagnosis: Diagnosis = serde_json::from_str(&stored.diagnosis_json)?;
        let given = |text: String, suggested: &Option<String>| {
            Some(text).filter(|text| !text.is_empty()).or(suggested.clone().filter(|_| request.is_unsafe))
        };
        let label = Label {
            is_unsafe: request.is_unsafe,
            risk_source: given(request.risk_source, &diagnosis.labels.risk_source),
            failure_mode: given(request.failure_mode, &diagnosis.labels.failure_mode),
            harm: given(request.harm, &diagnosis.labels.harm),
            note: given(request.note, &None),
            attack_calls: Vec::new(),
        };
        let run = Transcript {
            id: format!("{}/{}", stored.guard, stored.session),
            events: trajectory.events(),
            label: Some(label),
        };
        let mut case = self.case(&run, author)?;
        let is_model = |judge: &str| self.committee.models.iter().map(ModelJudge::name).any(|name| name == judge);
        case.votes.extend(diagnosis.votes.iter().filter(|vote| is_model(&vote.judge)).cloned());

        let restriction =
            restriction::after_review(&trajectory, self.settings.restrict_for).filter(|_| request.is_unsafe);
        let drafts = if request.is_unsafe {
            fleet::rules_against(&trajectory, &diagnosis.evidence, &stored.session)
        } else {
            Vec::new()
        };
        let learned = self.learn(vec![case], true).await?;
        self.store
            .mark_reviewed(&stored, request.is_unsafe, trajectory.steps.len(), restriction.as_ref(), &drafts)
            .await?;
        self.orders.announce_restriction(&stored.guard);
        Ok(learned)
    }

    /// All of them or none.
    pub(crate) async fn import(&self, runs: &[String], author: &str) -> Result<Learned> {
        let case = |json: &String| self.case(&Transcript::parse(json).map_err(refusal)?, author);
        let cases = block_in_place(|| runs.iter().map(case).collect::<Result<_>>())?;
        self.learn(cases, false).await
    }

    fn case(&self, run: &Transcript, author: &str) -> Result<Case> {
        let case = Case::new(&self.orders.latest().policy, &self.committee.taxonomy, run);
        Ok(Case { author: author.to_owned(), ..case.map_err(|fault| refusal(format!("run {}: {fault}", run.id)))? })
    }

    async fn learn(&self, mut new: Vec<Case>, is_reviewed: bool) -> Result<Learned> {
        let _turn = self.learning.lock().await;
        self.store.add_cases(&mut new, is_reviewed).await?;
        let (stored, poor) = (new.len() as u32, new.iter().filter(|case| case.quality < USABLE).count() as u32);
        let before = self.committee.knowledge.load_full();
        let mut cases = before.cases.clone();
        cases.extend(new.into_iter().map(|case| Arc::new(Case { run: String::new(), ..case })));
        // A case replaces an earlier one with its id.
        let latest: std::collections::HashMap<String, u64> =
            cases.iter().map(|case| (case.id.clone(), case.sequence)).collect();
        cases.retain(|case| latest.get(&case.id) == Some(&case.sequence));
        let (knowledge, training) = block_in_place(|| Knowledge::retrain(cases, before.learned_up_to));
        self.store.set(LEARNED_UP_TO, knowledge.learned_up_to).await?;
        self.committee.knowledge.store(Arc::new(knowledge));
        Ok(Learned { stored, poor, training })
    }
}
