//! Black-box tests: the real binary, real sockets, real SQLite files.
#![cfg(test)]

mod approvals;
mod committee;
mod delivery;
mod evaluation;
mod fleet;
mod guard;
mod harness;
mod learning;
mod orders;
mod policy;
mod providers;
mod replay;
mod tracing;
