//! Finds the host that a file belongs to. Several formats look alike and mean different things,
//! so an ambiguous file is refused.

use super::{Error, front_matter::FrontMatter, importer::Match, outline::Outline};
use crate::{ALL, Host};

/// The host that a file's name or directory points to.
pub(super) fn by_path(path: &str) -> Option<&'static dyn Host> {
    let hosts = || ALL.iter().copied();
    let mut upwards = path.rsplit('/');
    let name = upwards.next().unwrap_or_default();
    if let Some(host) = hosts().find(|host| host.importer().format.owns_name(name)) {
        return Some(host);
    }
    // Further up, the name is more likely that of a project.
    let mut dirs = upwards
        .skip_while(|dir| hosts().any(|host| host.importer().locations.rule_dirs.contains(dir)));
    let (dir, parent) = (dirs.next()?, dirs.next());
    // A second account's directory has a suffix, such as `-work`.
    let stem = dir.split(['-', '_']).next()?;
    hosts().find(|host| {
        let importer = host.importer();
        importer.locations.project_dir == stem || importer.format.owns_dir(dir, parent)
    })
}

/// The host whose format `text` is in. `placed` is the one that its location points to.
pub(super) fn by_content(
    text: &str,
    path: &str,
    placed: Option<&'static dyn Host>,
) -> Result<&'static dyn Host, Error> {
    let file = Outline::of(text, path);
    let matches = ALL.iter().filter_map(|&host| {
        Some((host.importer().format.recognise(&file, placed == Some(host))?, host))
    });
    match (matches.min_by_key(|(quality, _)| *quality), placed) {
        (Some((Match::Certain, host)), _) => Ok(host),
        _ if file.is_json() && path.contains("/.cursor/") => {
            Err(Error::Unsupported("Cursor's rules are not read"))
        }
        (_, Some(placed)) => Ok(placed),
        (Some((Match::Ambiguous(reason), _)), None) => Err(Error::UnknownHost(reason)),
        (Some((_, host)), None) => Ok(host),
        (None, None) => {
            Err(file.json_error.map_or(Error::UnknownHost("no host has this format"), Error::from))
        }
    }
}

/// The host of an agent's Markdown file.
pub(super) fn by_front_matter(front: &FrontMatter) -> Result<&'static dyn Host, Error> {
    let rules = front.to_json(&["permission"])?;
    match ALL.iter().find(|host| host.importer().format.recognises_agent(front)) {
        Some(&host) => Ok(host),
        None => by_content(rules.as_deref().unwrap_or("{}"), "", None),
    }
}
