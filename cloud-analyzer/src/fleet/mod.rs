//! From incident to fleet policy: `drafts` words a rule or norm, `what_if` replays it, `proposals` decides
//! whether it may go out, and `rollout` and `canary` take it to the guards. `published` is what they should hold, `feed` keeps
//! that current on every replica, and `control` has the operator's other orders.

mod canary;
mod control;
mod drafts;
mod feed;
mod proposals;
mod published;
mod rollout;
mod what_if;

pub use self::drafts::{Draft, Fate, Kind, held_flows, rules_against};
pub use self::feed::Feed;
pub use self::proposals::own_text;
pub use self::published::{Published, checked_labels, includes};
