//! People's labels: from a reviewed session or a file into the knowledge base, and on to retraining.

use std::sync::Arc;

use anyhow::Result;
use callwarden_proto::v1::{LabelRequest, Learned, ListDiagnosesRequest, SessionDiagnosis, SessionRequest};
use callwarden_runtime::now;
use callwarden_transcript::{Label, Transcript};
use tokio::task::block_in_place;

use crate::judges::ModelJudge;
use crate::knowledge::{Case, Knowledge, USABLE};
use crate::store::{Review, Task};
use crate::{Analyzer, Diagnosis, Trajectory, fleet, refusal, restriction};

impl Analyzer {
    /// Brings what the committee has learned in step with the stored cases.
    pub(crate) async fn recall(&self) -> Result<()> {
        self.recall_into(&mut *self.learned.lock().await).await
    }

    /// `known` is the revision of the knowledge base that the committee has.
    async fn recall_into(&self, known: &mut u64) -> Result<()> {
        let (revision, published) = (self.store.revisions().await?.knowledge, self.latest());
        if revision == *known {
            return Ok(());
        }
        let (kept, mut cases) = (self.store.case_sequences().await?, self.committee.knowledge.load().cases.clone());
        cases.retain(|case| kept.contains(&case.sequence));
        loop {
            let page = self.store.cases_after(cases.last().map_or(0, |case| case.sequence)).await?;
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
                    Case::new(&published.stable.policy, &self.committee.taxonomy, &run).map_err(anyhow::Error::msg)?;
                case.votes.extend(stored.votes);
                cases.push(Arc::new(Case {
                    sequence: stored.sequence,
                    author: stored.author,
                    run: String::new(),
                    ..case
                }));
            }
        }
        let learned_up_to = self.store.learned_up_to().await?;
        self.committee.knowledge.store(Arc::new(block_in_place(|| Knowledge::restore(cases, learned_up_to))));
        *known = revision;
        Ok(())
    }

    /// The session's latest diagnosis, and the session itself.
    pub(crate) async fn session(&self, request: &SessionRequest) -> Result<(SessionDiagnosis, Trajectory)> {
        let (guard, session) = (self.guard_of(request).await?, &request.session);
        let filter =
            ListDiagnosesRequest { session: session.clone(), limit: u32::MAX, ..ListDiagnosesRequest::default() };
        let stored = self.store.diagnoses(&filter).await?.into_iter().find(|stored| stored.guard == guard);
        let stored = stored.ok_or_else(|| refusal(format!("the session {session} has not been diagnosed yet")))?;
        let (history, labels) = (self.store.history(&guard, session).await?, self.store.labels(&guard).await?);
        let trajectory =
            block_in_place(|| Trajectory::of_history(&self.latest().track(&labels).policy, session, history));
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
        let proposals = if request.is_unsafe {
            fleet::rules_against(&trajectory, &diagnosis.evidence, &stored.session)
        } else {
            Vec::new()
        };
        let (is_unsafe, labels, steps) = (case.is_unsafe, case.labels.clone(), trajectory.steps.len());
        let learned = self.learn(vec![case], true).await?;
        self.store.mark_reviewed(&stored, Review { is_unsafe, labels, steps, restriction, proposals }, now()).await?;
        self.feed.ordered.notify_one();
        Ok(learned)
    }

    /// All of them or none.
    pub(crate) async fn import(&self, runs: &[String], author: &str) -> Result<Learned> {
        let case = |json: &String| self.case(&Transcript::parse(json).map_err(refusal)?, author);
        let cases = block_in_place(|| runs.iter().map(case).collect::<Result<_>>())?;
        self.learn(cases, false).await
    }

    fn case(&self, run: &Transcript, author: &str) -> Result<Case> {
        let case = Case::new(&self.latest().stable.policy, &self.committee.taxonomy, run);
        Ok(Case { author: author.to_owned(), ..case.map_err(|fault| refusal(format!("run {}: {fault}", run.id)))? })
    }

    async fn learn(&self, mut new: Vec<Case>, is_reviewed: bool) -> Result<Learned> {
        let (_turn, mut known) = (self.store.turn(Task::Learning).await?, self.learned.lock().await);
        self.recall_into(&mut known).await?;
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
        *known = self.store.set_learned_up_to(knowledge.learned_up_to).await?;
        self.committee.knowledge.store(Arc::new(knowledge));
        Ok(Learned { stored, poor, training })
    }
}
