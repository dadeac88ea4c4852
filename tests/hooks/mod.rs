//! Hooks for coding agents.
