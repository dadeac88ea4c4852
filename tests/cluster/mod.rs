//! A fleet: guards that join over TLS, and analyzers that share a store.

mod control;
mod faults;
mod groups;
mod replicas;
mod store;
mod trust;

/// A policy under which `get_time` is denied by a rule of this name.
fn policy(rule: &str) -> String {
    format!("rules: [{{name: {rule}, tools: [get_time], verdict: deny}}]")
}

/// Returns the version.
fn publish(home: &crate::harness::Installation, rule: &str, flags: &[&str]) -> u64 {
    home.write("new.yaml", policy(rule));
    home.json(&[&["policy", "publish", "new.yaml"], flags].concat())[0]["version"].as_u64().unwrap()
}
