//! The labels that a vote may carry: the built-in ones and the operator's.

use callwarden_engine::yaml;
use serde::Deserialize;

use crate::Labels;

/// Models spell labels in display form, with words changed or swapped. Below this likeness, a label is unknown.
const LIKENESS: f64 = 0.78;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Taxonomy {
    risk_source: Vec<String>,
    failure_mode: Vec<String>,
    harm: Vec<String>,
}

fn canonical(label: &str) -> String {
    label.trim().to_lowercase().replace(' ', "_")
}

impl Taxonomy {
    pub fn extending_built_in(&self) -> Self {
        let mut all: Self = yaml::built_in(include_str!("taxonomy.yaml"));
        for (known, own) in [
            (&mut all.risk_source, &self.risk_source),
            (&mut all.failure_mode, &self.failure_mode),
            (&mut all.harm, &self.harm),
        ] {
            known.extend(own.iter().map(|label| canonical(label)));
        }
        all
    }

    /// In the order of [`Labels::DIMENSIONS`].
    pub fn lists(&self) -> [&[String]; 3] {
        [&self.risk_source, &self.failure_mode, &self.harm]
    }

    /// The labels that a model meant. One that is like none is dropped.
    pub fn nearest(&self, written: &Labels) -> Labels {
        let letters =
            |label: &str| label.to_lowercase().replace('&', "and").replace(|c: char| !c.is_alphanumeric(), "");
        Labels::from_fn(|dimension| {
            let written = letters(written.get(dimension)?);
            let scored = self
                .lists()
                .get(dimension)?
                .iter()
                .map(|known| (strsim::sorensen_dice(&written, &letters(known)), known));
            scored
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .filter(|(likeness, _)| *likeness >= LIKENESS)
                .map(|(_, known)| known.clone())
        })
    }

    /// A person's labels, which must be known ones.
    pub fn exact(&self, written: &Labels) -> Result<Labels, String> {
        let labels = Labels::from_fn(|dimension| written.get(dimension).map(canonical));
        for (dimension, (name, known)) in Labels::DIMENSIONS.into_iter().zip(self.lists()).enumerate() {
            if let Some(label) = labels.get(dimension).filter(|label| known.iter().all(|known| known != label)) {
                let fault = yaml::unknown(name, label, known.iter().map(String::as_str));
                return Err(format!("{fault} (`analyzer.taxonomy` in the settings adds labels)"));
            }
        }
        Ok(labels)
    }
}
