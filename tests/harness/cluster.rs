//! Analyzer replicas that listen over TLS, and guards that have joined them.

use std::ops::Deref;

use super::{DATABASE, Installation, Postgres, Process, free_port, until};

/// A guard or a replica, in a home of its own.
pub struct Member {
    pub home: Installation,
    pub process: Option<Process>,
    /// A guard's id, or a replica's address.
    pub name: String,
}

impl Deref for Member {
    type Target = Installation;

    fn deref(&self) -> &Installation {
        &self.home
    }
}

impl Member {
    /// One that is not running yet.
    pub fn replica(home: Installation) -> Self {
        let name = format!("127.0.0.1:{}", free_port());
        Self { home: home.with("CALLWARDEN_ANALYZER__LISTEN", &name), process: None, name }
    }

    pub async fn analyzer(settings: &str) -> Self {
        let mut own = Self::replica(Installation::new());
        own.write("settings.yaml", format!("analyzer: {{{settings}}}"));
        own.start_as("analyzer").await;
        own
    }

    pub async fn start_as(&mut self, tier: &str) {
        if self.process.is_none() {
            self.process = Some(self.start(&[tier]).await);
        }
    }

    pub fn invitation(&self, flags: &[&str]) -> String {
        self.json(&[&["fleet", "invite"], flags].concat())[0]["token"].as_str().unwrap().to_owned()
    }

    /// A running guard that has joined this analyzer.
    pub async fn guard(&self, flags: &[&str]) -> Self {
        self.guard_at(&self.name, Installation::new(), flags).await
    }

    pub async fn guard_at(&self, address: &str, home: Installation, flags: &[&str]) -> Self {
        let name = home.json(&["join", address, &self.invitation(flags)])[0]["guard"].as_str().unwrap().to_owned();
        let mut guard = Self { home, process: None, name };
        guard.start_as("guard").await;
        guard.linked().await;
        guard
    }

    pub async fn linked(&self) {
        until("the guard to link up", async || self.status()["linked"] == true).await;
    }

    pub async fn delivered(&self) {
        until("an empty spool", async || self.status()["guard"]["spooled"] == 0).await;
    }

    /// Another machine, from which commands reach this analyzer with a token.
    pub fn operator(&self, name: &str, rights: &str) -> Installation {
        let token = self.text(&["tokens", "create", name, "--rights", rights]);
        Installation::new().with("CALLWARDEN_ANALYZER", &self.name).with("CALLWARDEN_ANALYZER_TOKEN", token)
    }

    /// The rule that decides a plain call in a session of this guard.
    pub async fn rule_for(&self, session: &str, tool: &str) -> String {
        self.host(session).await.call(tool, serde_json::json!({})).await.rule
    }
}

pub struct Cluster {
    pub replicas: [Member; 2],
    pub postgres: Postgres,
}

impl Cluster {
    pub async fn start() -> Self {
        let postgres = Postgres::start();
        let mut replicas = [(); 2].map(|()| {
            let home = Installation::new().with(DATABASE, postgres.url());
            home.write("cluster.key", "5a".repeat(32))
                .write("settings.yaml", "analyzer: {cluster_key_file: cluster.key}");
            Member::replica(home)
        });
        // Together, so that they race to set the store up.
        let [first, second] = &mut replicas;
        tokio::join!(first.start_as("analyzer"), second.start_as("analyzer"));
        Self { replicas, postgres }
    }
}
