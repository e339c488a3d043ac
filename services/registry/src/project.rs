//! How a new project gets its name and id.

use byleave_proto::v1::{Checkout, Project};
use byleave_runtime::{Caller, Result, ids, limits, time};

use crate::directory::Directory;

/// A project for `directory`, named `name` or else after the directory.
pub fn new(directory: &Directory, name: &str, caller: &Caller) -> Result<Project> {
    limits::check("the bytes in a project's name", name, limits::NAME_BYTES)?;
    let folder = directory.path.rsplit('/').next().filter(|folder| !folder.is_empty());
    let name = Some(name.trim()).filter(|name| !name.is_empty()).or(folder).unwrap_or("root");
    Ok(Project {
        id: id(name),
        name: name.to_owned(),
        checkouts: vec![Checkout {
            machine: directory.machine.clone(),
            path: directory.path.clone(),
        }],
        created_at: Some(time::timestamp(time::now())),
        created_by: caller.owner.clone(),
    })
}

/// Readable, safe in any command line, and free of the path, so that it survives a move.
fn id(name: &str) -> String {
    const RANDOM_CHARS: usize = 8;
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String =
        words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(24).collect();
    let slug = if slug.is_empty() { "project" } else { slug.trim_end_matches('-') };
    ids::random(slug).chars().take(slug.len() + 1 + RANDOM_CHARS).collect()
}
