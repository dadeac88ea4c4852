//! A contained session needs a person for everything but reads.

use super::{Case, Opinion};
use crate::{Level, Verdict, rule};

pub(super) fn check(case: &Case, level: Level, opinion: &mut Opinion) {
    if level == Level::Low {
        return;
    }
    for restriction in case.scene.session.restrictions(case.scene.now) {
        let reason = format!("The session is restricted until a person lifts that: {}", restriction.reason);
        opinion.object(Verdict::Ask, rule::RESTRICTED, &restriction.id, reason);
    }
}
