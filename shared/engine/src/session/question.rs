//! An ask, from the moment it is put until its answer is used.

use serde::{Deserialize, Serialize};

use crate::{Key, Millis};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Status {
    Waiting,
    Approved,
    Rejected,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub status: Status,
    pub expires: Millis,
    /// The findings that the person was shown. An approval waives these and no others.
    pub findings: Vec<Key>,
    /// What a grant would cover.
    pub flow: Key,
}
