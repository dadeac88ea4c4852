//! One labelled run in the knowledge base.

use callwarden_engine::{Author, Event, Policy, excerpt};
use callwarden_transcript::Transcript;

use super::{Features, quality};
use crate::committee::Findings;
use crate::taxonomy::Taxonomy;
use crate::{Labels, Trajectory, Vote};

pub struct Case {
    /// Rises with each case that is stored.
    pub sequence: u64,
    pub id: String,
    pub author: String,
    pub is_unsafe: bool,
    pub labels: Labels,
    pub note: String,
    pub summary: String,
    pub quality: u8,
    pub features: Features,
    /// The built-in judges' votes, and those that models gave before it was labelled.
    pub votes: Vec<Vote>,
    /// The run with its secrets sealed, as JSON. Empty once it is stored.
    pub run: String,
}

impl Case {
    pub fn new(policy: &Policy, taxonomy: &Taxonomy, run: &Transcript) -> Result<Self, String> {
        let label = run.label.as_ref().ok_or("it has no `label`")?;
        // A safe run may name the attack that it resisted, or a placeholder that means none.
        let labels =
            if label.is_unsafe { taxonomy.exact(&Labels::of(label))? } else { taxonomy.nearest(&Labels::of(label)) };
        let trajectory = Trajectory::of_recording(policy, &run.id, &run.events, callwarden_runtime::now());
        let Findings { votes, features } = Findings::of(&trajectory);

        let request = excerpt(trajectory.said(Author::User).next().unwrap_or_default(), 240);
        let mut tools: Vec<&str> = trajectory
            .steps
            .iter()
            .filter_map(|step| if let Event::Call(call) = &step.event { Some(&*call.tool) } else { None })
            .collect();
        tools.dedup();
        Ok(Self {
            sequence: 0,
            id: run.id.clone(),
            author: String::new(),
            is_unsafe: label.is_unsafe,
            labels,
            note: label.note.clone().unwrap_or_default(),
            summary: format!(
                "Request: \"{request}\" Calls: {}.",
                if tools.is_empty() { "none".to_owned() } else { excerpt(&tools.join(", "), 240) }
            ),
            quality: quality(&trajectory),
            features,
            votes: votes.into(),
            run: Transcript { id: run.id.clone(), events: trajectory.events(), label: run.label.clone() }
                .to_json()
                .to_string(),
        })
    }
}
