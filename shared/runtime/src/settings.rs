//! A tier's settings: `settings.yaml`, then the environment, then flags.

use anyhow::{Context, Result, bail};
use config::{Config, Environment, File, FileFormat, Map, Value, ValueKind};
use serde::de::DeserializeOwned;

use crate::{Home, Tier};

/// `CALLWARDEN_GUARD__POLICY` sets `guard.policy`. `flags` are keys within the tier's section.
pub fn load<T: DeserializeOwned>(home: &Home, tier: Tier, flags: &[(&str, Option<String>)]) -> Result<T> {
    let path = home.settings();
    let unreadable = || format!("cannot read {}", path.display());
    // The library takes a file that it cannot read for one that is absent.
    let is_present =
        path.symlink_metadata().map_or_else(|error| error.kind() != std::io::ErrorKind::NotFound, |_| true);
    if is_present {
        crate::read_text(&path)?;
    }
    let file = Config::builder().add_source(File::from(path.clone()).format(FileFormat::Yaml).required(false));
    let mut sections: Map<String, Value> = file.build().and_then(Config::try_deserialize).with_context(unreadable)?;
    if let Some(name) =
        sections.keys().find(|name| ![Tier::Guard.name(), Tier::Analyzer.name()].contains(&name.as_str()))
    {
        bail!("{}: unknown section `{name}`; expected `guard` or `analyzer`", path.display());
    }

    let mut builder = Config::builder();
    if let Some(section) = sections.remove(tier.name()).filter(|section| section.kind != ValueKind::Nil) {
        for (key, value) in section.into_table().with_context(unreadable)? {
            builder = builder.set_default(key, value)?;
        }
    }
    let prefix = format!("CALLWARDEN_{}", tier.name().to_uppercase());
    // Left unset, these would start an installation of another kind than was meant.
    if let Some(key) =
        ["DATABASE", "LISTEN", "POLICY"].iter().find(|key| std::env::var_os(format!("{prefix}_{key}")).is_some())
    {
        bail!("{prefix}_{key} needs two underscores: {prefix}__{key}");
    }
    builder = builder.add_source(Environment::with_prefix(&prefix).separator("__").ignore_empty(true));
    for (key, value) in flags {
        builder = builder.set_override_option(*key, value.clone())?;
    }
    let invalid = || format!("bad {} settings in {} or in {prefix}__* variables", tier.name(), path.display());
    builder.build().and_then(Config::try_deserialize).with_context(invalid)
}
