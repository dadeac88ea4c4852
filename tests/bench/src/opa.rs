//! OPA at its best: the grants are data, so a decision is one lookup. Its decision log is on, and costs no disk.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use serde_json::{Map, Value as Json, json};

use crate::grants::{self, Grants, Question};
use crate::server::Server;

const POLICY: &str = r#"package agent
default allow := false
allow if {
    grant := data.grants[input.role][input.tool]
    input.arguments.amount <= grant.most
    endswith(input.arguments.recipient, grant.suffix)
}"#;

pub fn start(binary: &Path, grants: Grants) -> Result<Server> {
    let (folder, mut data) = (tempfile::tempdir()?, std::collections::BTreeMap::<String, Map<String, Json>>::new());
    for grant in grants.all() {
        data.entry(grant.role)
            .or_default()
            .insert(grant.tool, json!({"most": grant.most, "suffix": format!("@{}", grant.domain)}));
    }
    std::fs::write(folder.path().join("data.json"), json!({"grants": data}).to_string())?;
    std::fs::write(folder.path().join("policy.rego"), POLICY)?;
    let mut command = Command::new(binary.canonicalize().unwrap_or_else(|_| binary.to_owned()));
    command.args(["run", "--server", "--skip-version-check", "--log-level=error", "--optimize-store-for-read-speed"]);
    command.args(["--set=decision_logs.console=true", "policy.rego", "data.json"]).stderr(Stdio::null());
    command.arg(format!("--addr=unix://{}/opa.sock", folder.path().display()));
    Server::start(folder, "opa.sock", &mut command)
}

pub struct Client(SendRequest<Full<Bytes>>);

impl Client {
    pub async fn connect(socket: &Path) -> Result<Self> {
        let (sender, connection) =
            handshake(hyper_util::rt::TokioIo::new(tokio::net::UnixStream::connect(socket).await?)).await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    pub async fn allows(&mut self, role: u64, Question { tool, arguments, .. }: Question) -> Result<bool> {
        let body =
            format!(r#"{{"input":{{"role":"{}","tool":"{tool}","arguments":{arguments}}}}}"#, grants::role(role));
        let request = hyper::Request::post("/v1/data/agent/allow").header("host", "opa").body(body.into())?;
        self.0.ready().await?;
        let reply = self.0.send_request(request).await?.into_body().collect().await?.to_bytes();
        match str::from_utf8(&reply)? {
            text if text.contains("decision_id") && text.contains(r#""result":"#) => {
                Ok(text.contains(r#""result":true"#))
            }
            text => bail!("OPA gave no logged decision: {text}"),
        }
    }
}
