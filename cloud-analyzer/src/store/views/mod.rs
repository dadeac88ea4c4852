//! What the console shows.

mod sessions;
mod totals;

pub use self::sessions::{Filter, Summary};
pub use self::totals::RuleUse;
pub use super::growth::{HOUR, MINUTE};

/// As the index `sessions_unsafe` has it. A person's label outranks the committee.
const UNSAFE: &str = "coalesce(nullif(label, ''), verdict) = 'unsafe'";
