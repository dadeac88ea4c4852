//! The service for people: status, publishing, and diagnoses.

use std::sync::Arc;
use std::time::Duration;

use callwarden_engine::Policy;
use callwarden_proto::v1::{
    AnalyzerStatus, AnalyzerStatusRequest, ListDiagnosesRequest, ListDiagnosesResponse, PublishPolicyRequest,
    PublishPolicyResponse, analyzer_server,
};
use tonic::{Request, Response, Status};

use super::failed;
use crate::Analyzer;

/// How long a publication waits for connected guards to acknowledge it.
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(10);

pub(super) struct Operators(pub Arc<Analyzer>);

#[tonic::async_trait]
impl analyzer_server::Analyzer for Operators {
    async fn get_status(&self, _: Request<AnalyzerStatusRequest>) -> Result<Response<AnalyzerStatus>, Status> {
        let (totals, orders) = (self.0.store.totals().await.map_err(failed)?, &self.0.orders);
        Ok(AnalyzerStatus {
            policy_version: orders.latest().version,
            policy_key: orders.signer.key().to_string(),
            ..totals
        }
        .into())
    }

    async fn publish_policy(
        &self,
        request: Request<PublishPolicyRequest>,
    ) -> Result<Response<PublishPolicyResponse>, Status> {
        let (source, analyzer) = (request.into_inner().policy, self.0.clone());
        let policy = tokio::task::block_in_place(|| Policy::load(&source))
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        // In a task of its own, so that a caller who hangs up cannot leave a version stored and unannounced.
        let publishing = tokio::spawn(async move {
            let Analyzer { store, orders, .. } = &*analyzer;
            orders.connected.send_modify(|guards| guards.values_mut().for_each(|holding| holding.refusal.clear()));
            let version = orders.publish(store, source, policy).await?;
            let mut connected = orders.connected.subscribe();
            let all_answered = connected.wait_for(|guards| {
                guards.values().all(|guard| guard.policy_version >= version || !guard.refusal.is_empty())
            });
            let _ = tokio::time::timeout(ACKNOWLEDGEMENT, all_answered).await.map(drop);
            anyhow::Ok(PublishPolicyResponse { version, guards: store.holdings().await? })
        });
        Ok(publishing.await.map_err(Into::into).flatten().map_err(failed)?.into())
    }

    async fn list_diagnoses(
        &self,
        request: Request<ListDiagnosesRequest>,
    ) -> Result<Response<ListDiagnosesResponse>, Status> {
        Ok(ListDiagnosesResponse { diagnoses: self.0.store.diagnoses(request.get_ref()).await.map_err(failed)? }.into())
    }
}
