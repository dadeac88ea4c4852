//! The service for diagnoses, review and policy.

use std::sync::Arc;

use callwarden_engine::Policy;
use callwarden_proto::v1::{self as wire, analyzer_server};
use callwarden_wire::wording::Labelled;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Status};

use super::gate::{Operators, read};
use super::{Reply, failed};
use crate::access::Rights::{Admin, Reviewer};
use crate::committee::Findings;
use crate::fleet::checked_labels;
use crate::judges::{SIMILAR, SURE, lines};
use crate::knowledge::{Case, Features, LEARNER};
use crate::refusal;
use crate::store::State;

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
        let (totals, published) = (self.0.store.totals().await.map_err(failed)?, self.0.latest());
        Ok(wire::AnalyzerStatus {
            policy_version: published.stable.release.version,
            canary_version: published.canary.as_ref().map_or(0, |canary| canary.version),
            policy_key: published.signer.key().to_string(),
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
        let wire::LabelRequest { session, is_unsafe, .. } = request.get_ref();
        let (name, label) = (session.as_ref().map_or("", |it| &it.session), if *is_unsafe { "unsafe" } else { "safe" });
        let action = format!("label session {name} {label}");
        self.change(Reviewer, action, request, async |analyzer, it, by| analyzer.label(it, &by).await).await
    }

    async fn import_cases(&self, request: Request<wire::Runs>) -> Reply<wire::Learned> {
        let action = format!("import cases ({})", request.get_ref().runs_json.len());
        self.change(Reviewer, action, request, async |analyzer, it, by| analyzer.import(&it.runs_json, &by).await).await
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
                    if sender.send(Ok(wire::Runs { runs_json: vec![case.run] })).await.is_err() {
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
                tokens: 0,
            }
        };
        let mut judges: Vec<_> = self.0.committee.names().into_iter().map(judge).collect();
        for (judge, seat) in judges.iter_mut().rev().zip(seats.iter().rev()) {
            judge.tokens = self.0.tokens_of(seat.judge).await.map_err(failed)?;
        }
        let (tokens_today, daily_tokens) =
            (self.0.tokens_today().await.map_err(failed)?, self.0.settings.daily_tokens.unwrap_or(0));
        Ok(wire::Judges { judges, tokens_today, daily_tokens }.into())
    }

    async fn what_if(&self, request: Request<wire::WhatIfRequest>) -> Reply<wire::Impact> {
        let wire::WhatIfRequest { policy, group } = request.into_inner();
        read(async {
            let source = self.0.with_proposals(&policy, None).await?;
            let candidate = tokio::task::block_in_place(|| Policy::load(&source)).map_err(refusal)?;
            Ok(self.0.what_if(candidate, Some(&checked_labels(group)?), None).await?.impact)
        })
        .await
    }

    async fn list_proposals(&self, request: Request<wire::ListProposalsRequest>) -> Reply<wire::Proposals> {
        let mut proposals = self.0.store.proposals().await.map_err(failed)?;
        proposals.retain(|proposal| request.get_ref().all || matches!(proposal.state, State::Waiting | State::Canary));
        Ok(wire::Proposals { proposals: proposals.into_iter().map(|proposal| proposal.into_message()).collect() }
            .into())
    }

    async fn decide_proposal(&self, request: Request<wire::DecideProposalRequest>) -> Reply<wire::Proposal> {
        let wire::DecideProposalRequest { id, approve } = *request.get_ref();
        let action = format!("{} proposal {id}", if approve { "approve" } else { "reject" });
        self.change(Admin, action, request, async move |analyzer, _, by| {
            Ok(analyzer.decide(id, approve, &by).await?.into_message())
        })
        .await
    }

    async fn publish_policy(&self, request: Request<wire::PublishPolicyRequest>) -> Reply<wire::Publication> {
        let action =
            format!("publish a policy{}: {}", request.get_ref().group.written_after(" to "), request.get_ref().reason);
        self.change(Admin, action, request, async |analyzer, it, by| analyzer.publish(it, &by).await).await
    }

    async fn roll_back(&self, request: Request<wire::RollBackRequest>) -> Reply<wire::Publication> {
        let action = format!("roll back to version {}", request.get_ref().version);
        self.change(Admin, action, request, async |analyzer, it, by| {
            analyzer.roll_back(it.version, &by, &it.reason).await
        })
        .await
    }

    async fn promote(&self, request: Request<wire::PromoteRequest>) -> Reply<wire::Publication> {
        self.change(Admin, "promote the canary".into(), request, async |analyzer, _, _| analyzer.promote().await).await
    }

    async fn retire_group(&self, request: Request<wire::RetireGroupRequest>) -> Reply<wire::Publication> {
        let action = format!("retire the policy{}", request.get_ref().group.written_after(" of "));
        self.change(Admin, action, request, async |analyzer, it, by| analyzer.retire(it.group, &by).await).await
    }

    async fn list_versions(&self, request: Request<wire::ListVersionsRequest>) -> Reply<wire::Versions> {
        Ok(wire::Versions { versions: self.0.versions(request.get_ref().version).await.map_err(failed)? }.into())
    }
}
