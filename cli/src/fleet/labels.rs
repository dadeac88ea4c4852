//! Labels on the command line: `key=value`, separated by commas or given several times.

use std::collections::BTreeMap;

pub type Label = (String, String);

pub fn parse(text: &str) -> Result<Label, String> {
    parse_change(text).ok().filter(|(_, value)| !value.is_empty()).ok_or_else(|| "expected KEY=VALUE".to_owned())
}

/// `key=` removes a label.
pub fn parse_change(text: &str) -> Result<Label, String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, or KEY= to remove a label")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

pub fn gather(labels: Vec<Label>) -> anyhow::Result<BTreeMap<String, String>> {
    let mut all = BTreeMap::new();
    for (key, value) in labels {
        anyhow::ensure!(all.insert(key.to_lowercase(), value).is_none(), "the label `{key}` is given twice");
    }
    Ok(all)
}
