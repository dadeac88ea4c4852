//! Black-box tests: the real binary, real sockets, real SQLite files.
#![cfg(test)]

mod approvals;
mod client;
mod cluster;
mod committee;
mod console;
mod delivery;
mod evaluation;
mod fleet;
mod guard;
mod harness;
mod hooks;
mod learning;
mod limits;
mod mcp;
mod metrics;
mod orders;
mod policy;
mod providers;
mod replay;
mod secrets;
mod tracing;
