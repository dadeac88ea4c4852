//! Black-box tests: the real binary, real sockets, real SQLite files.
#![cfg(test)]

mod approvals;
mod delivery;
mod guard;
mod harness;
mod judges;
mod orders;
mod policy;
mod replay;
mod tracing;
