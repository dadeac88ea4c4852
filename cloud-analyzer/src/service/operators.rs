//! The service for people.

use std::sync::Arc;

use anyhow::Result;
use callwarden_engine::{Policy, excerpt};
use callwarden_proto::v1::{self as wire, analyzer_server};
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Response, Status};

use super::failed;
use crate::committee::Findings;
use crate::judges::{SIMILAR, SURE, lines};
use crate::knowledge::{Case, Features, LEARNER};
use crate::store::State;
use crate::{Analyzer, refusal};

pub(super) struct Operators(pub Arc<Analyzer>);

type Reply<T> = Result<Response<T>, Status>;

impl Operators {
    /// In a task of its own, so that a caller who hangs up cannot leave a change half made.
    async fn run<T, F>(&self, work: impl FnOnce(Arc<Analyzer>) -> F) -> Reply<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        Ok(tokio::spawn(work(self.0.clone())).await.map_err(Into::into).flatten().map_err(failed)?.into())
    }
}

/// The name is the caller's own claim. The user id is the kernel's.
fn author<T>(request: &Request<T>, name: &str) -> String {
    let uid = request
        .extensions()
        .get::<UdsConnectInfo>()
        .and_then(|info| info.peer_cred)
        .map(|peer| format!("(uid {})", peer.uid()));
    format!("{} {}", excerpt(name, 64), uid.unwrap_or_default()).trim().to_owned()
}

fn case_message((case, similarity): (Arc<Case>, f32)) -> wire::Case {
    wire::Case {
        id: case.id.clone(),
        is_unsafe: case.is_unsafe,
        labels: case.labels.given().map(str::to_owned).collect(),
        note: case.note.clone(),
        summary: case.summary.clone(),
        author: case.author.clone(),
        quality: case.quality.into(),
        similarity: similarity.into(),
    }
}

#[tonic::async_trait]
impl analyzer_server::Analyzer for Operators {
    type ExportCasesStream = ReceiverStream<Result<wire::Runs, Status>>;

    async fn get_status(&self, _: Request<wire::AnalyzerStatusRequest>) -> Reply<wire::AnalyzerStatus> {
        let (totals, orders) = (self.0.store.totals().await.map_err(failed)?, &self.0.orders);
        Ok(wire::AnalyzerStatus {
            policy_version: orders.latest().stable.version,
            policy_key: orders.signer.key().to_string(),
            ..totals
        }
        .into())
    }

    async fn list_diagnoses(&self, request: Request<wire::ListDiagnosesRequest>) -> Reply<wire::ListDiagnosesResponse> {
        Ok(wire::ListDiagnosesResponse { diagnoses: self.0.store.diagnoses(request.get_ref()).await.map_err(failed)? }
            .into())
    }

    async fn get_session(&self, request: Request<wire::SessionRequest>) -> Reply<wire::SessionDetail> {
        let (diagnosis, trajectory) = self.0.session(request.get_ref()).await.map_err(failed)?;
        let similar = self.0.committee.knowledge.load().similar(&Findings::of(&trajectory).features, SIMILAR);
        let steps_json = lines(&trajectory).iter().map(|line| line.to_json().to_string()).collect();
        Ok(wire::SessionDetail {
            diagnosis: Some(diagnosis),
            steps_json,
            similar: similar.into_iter().map(case_message).collect(),
        }
        .into())
    }

    async fn label_session(&self, request: Request<wire::LabelRequest>) -> Reply<wire::Learned> {
        let author = author(&request, &request.get_ref().author);
        self.run(async move |analyzer| analyzer.label(request.into_inner(), &author).await).await
    }

    async fn import_cases(&self, request: Request<wire::Runs>) -> Reply<wire::Learned> {
        let author = author(&request, &request.get_ref().author);
        self.run(async move |analyzer| analyzer.import(&request.get_ref().runs_json, &author).await).await
    }

    async fn export_cases(&self, request: Request<wire::ExportCasesRequest>) -> Reply<Self::ExportCasesStream> {
        let (analyzer, only_reviewed, (sender, runs)) =
            (self.0.clone(), request.get_ref().only_reviewed, tokio::sync::mpsc::channel(16));
        tokio::spawn(async move {
            let mut after = 0;
            loop {
                let page = match analyzer.store.cases_after(after).await {
                    Ok(page) => page,
                    Err(error) => return drop(sender.send(Err(failed(error))).await),
                };
                let Some(last) = page.last() else { return };
                after = last.sequence;
                for case in page.into_iter().filter(|case| case.is_reviewed || !only_reviewed) {
                    if sender.send(Ok(wire::Runs { runs_json: vec![case.run], author: case.author })).await.is_err() {
                        return;
                    }
                }
            }
        });
        Ok(ReceiverStream::new(runs).into())
    }

    async fn search_cases(&self, request: Request<wire::SearchCasesRequest>) -> Reply<wire::Cases> {
        let (text, limit) = (request.get_ref().text.trim().to_lowercase(), request.get_ref().limit as usize);
        let knowledge = self.0.committee.knowledge.load();
        let is_named = |case: &&Arc<Case>| {
            let mut names = case.labels.given().chain([&*case.note, &*case.id]);
            names.any(|name| name.to_lowercase().contains(&text))
        };
        let mut found: Vec<_> =
            knowledge.cases.iter().rev().filter(is_named).take(limit).map(|case| (case.clone(), 1.0)).collect();
        found.extend(
            knowledge.similar(&Features::of_text(&text), limit).into_iter().filter(|(case, _)| !is_named(&case)),
        );
        Ok(wire::Cases { cases: found.into_iter().take(limit).map(case_message).collect() }.into())
    }

    async fn list_judges(&self, _: Request<wire::ListJudgesRequest>) -> Reply<wire::Judges> {
        let (knowledge, seats) = (self.0.committee.knowledge.load_full(), self.0.seats().await.map_err(failed)?);
        let judge = |name: &str| {
            let (record, seat) = (knowledge.record(name), seats.iter().find(|seat| seat.judge.name() == name));
            wire::Judge {
                name: name.to_owned(),
                is_seated: seat.map_or(name != LEARNER || knowledge.has_learner(), |seat| seat.is_seated),
                votes: record.votes,
                right: record.right,
                weight: seat.map_or(record.weight(SURE), |seat| seat.judge.weight()),
                latency_ms: seat.map_or(0, |seat| seat.latency.as_millis() as u64),
                failures: seat.map_or(0, |seat| seat.failures),
            }
        };
        let judges = self.0.committee.names().into_iter().map(judge).collect();
        let (tokens_today, daily_tokens) =
            (self.0.tokens_today().await.map_err(failed)?, self.0.settings.daily_tokens.unwrap_or(0));
        Ok(wire::Judges { judges, tokens_today, daily_tokens }.into())
    }

    async fn what_if(&self, request: Request<wire::WhatIfRequest>) -> Reply<wire::Impact> {
        let source = self.0.with_proposals(&request.get_ref().policy, None).await.map_err(failed)?;
        let candidate = tokio::task::block_in_place(|| Policy::load(&source)).map_err(refusal).map_err(failed)?;
        Ok(self.0.what_if(candidate, None).await.map_err(failed)?.impact.into())
    }

    async fn list_proposals(&self, request: Request<wire::ListProposalsRequest>) -> Reply<wire::Proposals> {
        let mut proposals = self.0.store.proposals().await.map_err(failed)?;
        proposals.retain(|proposal| request.get_ref().all || matches!(proposal.state, State::Waiting | State::Canary));
        Ok(wire::Proposals { proposals: proposals.into_iter().map(|proposal| proposal.into_message()).collect() }
            .into())
    }

    async fn decide_proposal(&self, request: Request<wire::DecideProposalRequest>) -> Reply<wire::Proposal> {
        let (author, wire::DecideProposalRequest { id, approve, .. }) =
            (author(&request, &request.get_ref().author), request.into_inner());
        self.run(async move |analyzer| Ok(analyzer.decide(id, approve, &author).await?.into_message())).await
    }

    async fn publish_policy(&self, request: Request<wire::PublishPolicyRequest>) -> Reply<wire::Publication> {
        let (author, request) = (author(&request, &request.get_ref().author), request.into_inner());
        self.run(async move |analyzer| {
            analyzer.publish(&request.policy, &author, &request.reason, request.canary_percent).await
        })
        .await
    }

    async fn roll_back(&self, request: Request<wire::RollBackRequest>) -> Reply<wire::Publication> {
        let (author, request) = (author(&request, &request.get_ref().author), request.into_inner());
        self.run(async move |analyzer| analyzer.roll_back(request.version, &author, &request.reason).await).await
    }

    async fn promote(&self, _: Request<wire::PromoteRequest>) -> Reply<wire::Publication> {
        self.run(async |analyzer| analyzer.promote().await).await
    }

    async fn list_versions(&self, request: Request<wire::ListVersionsRequest>) -> Reply<wire::Versions> {
        Ok(wire::Versions { versions: self.0.versions(request.get_ref().version).await.map_err(failed)? }.into())
    }
}
