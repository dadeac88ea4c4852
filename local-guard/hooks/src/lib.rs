//! Hooks for coding agents: answering them, installing them, and checking the installation.

mod dialect;
pub mod doctor;
pub mod hook;
mod host;
pub mod install;

pub use host::Host;
