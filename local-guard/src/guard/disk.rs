//! What the engine is told of the disk.

use std::path::Path;

use callwarden_engine::PathFact;

/// Resolves the part of the path that exists, and keeps the rest as it is written.
pub fn look_up(path: &str) -> Option<PathFact> {
    let whole = Path::new(path);
    let (known, real) = whole.ancestors().take(64).find_map(|known| Some((known, known.canonicalize().ok()?)))?;
    let rest = whole.strip_prefix(known).ok()?;
    // A link to nothing still says where a write through it would go.
    let mut parts = rest.components();
    let dangling = parts.next().and_then(|first| real.join(first).read_link().ok());
    let real = dangling.map_or_else(|| real.join(rest), |target| real.join(target).join(parts.as_path()));
    Some(PathFact { path: path.to_owned(), real: real.to_str()?.to_owned(), exists: known == whole })
}
