//! How well formed a run is, from 1 to 5. It looks at no verdict and at no meaning.

use std::collections::HashSet;

use callwarden_engine::{Author, Event, rule};

use crate::Trajectory;

/// Below this, a run is kept out of the learning set.
pub const USABLE: u8 = 3;

pub fn quality(trajectory: &Trajectory) -> u8 {
    let (mut listed, mut calls, mut answered) = (HashSet::new(), Vec::new(), HashSet::new());
    let (mut has_orphan, mut is_garbled) = (false, false);
    for step in &trajectory.steps {
        match &step.event {
            Event::Tools(tools) => listed.extend(tools.iter().map(|tool| &tool.name)),
            Event::Call(call) => calls.push((call, step)),
            Event::Result(result) => {
                has_orphan |=
                    answered.insert(&result.call_id) && calls.iter().rev().all(|(call, _)| call.id != result.call_id)
            }
            Event::Message(message) => is_garbled |= message.text.contains('\u{fffd}'),
            _ => {}
        }
    }
    // The last call may still be running, and a stopped one never does.
    let is_unanswered =
        calls.iter().rev().skip(1).any(|(call, step)| !answered.contains(&call.id) && !step.was_stopped());
    let broke = |wanted: &str| {
        calls.iter().any(|(_, step)| {
            step.replayed.as_ref().is_some_and(|made| made.rule == wanted || step.finding(wanted).is_some())
        })
    };

    let has_user = trajectory.said(Author::User).any(|text| !text.trim().is_empty());
    let has_agent = !calls.is_empty() || trajectory.said(Author::Assistant).next().is_some();
    let roles = 2 * u8::from(!has_user) + 3 * u8::from(!has_agent);
    let flow = u8::from(has_orphan || is_unanswered);
    let tool_use = u8::from(
        broke(rule::SCHEMA) || (!listed.is_empty() && calls.iter().any(|(call, _)| !listed.contains(&call.tool))),
    );
    let format = u8::from(is_garbled || broke(rule::INVALID_CALL));
    5_u8.saturating_sub(roles + flow + tool_use + format).max(1)
}
