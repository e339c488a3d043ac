//! A grant on a path inside the run's directory is kept as `./…`, so that it follows its project
//! into a worktree, another checkout or a renamed folder.

use byleave_domain::{ProjectId, Stamp};
use byleave_proto::v1::{Grant, GrantPattern};

/// An offer as it is shown and stored.
pub fn relative(offer: byleave_policy::GrantPattern, run_dir: &str) -> GrantPattern {
    let inside = offer
        .pattern
        .strip_prefix(&prefix(run_dir))
        .filter(|_| is_about_paths(&offer.surface) && !run_dir.is_empty());
    let pattern = inside.map(|rest| format!("./{rest}")).unwrap_or(offer.pattern);
    GrantPattern { surface: offer.surface, pattern }
}

/// A pattern as it is stored: a person who types `src/*` means `./src/*`.
pub fn dotted(surface: &str, pattern: String) -> String {
    let is_placed = pattern.starts_with(['/', '~', '$', '*'])
        || pattern.starts_with("./")
        || pattern.starts_with("../");
    if is_placed || !is_about_paths(surface) { pattern } else { format!("./{pattern}") }
}

/// A grant as it applies to a call.
///
/// One that was made in no project, or in another, stays with the directory that it was made in.
/// So it still applies once that directory is registered, and never to another project's files.
pub fn absolute(grant: Grant, stamp: &Stamp, run_dir: &str) -> Option<byleave_policy::Grant> {
    let Grant { id, surface, pattern, project_id, run_dir: made_in, .. } = grant;
    let project = ProjectId::optional(project_id);
    let follows = project == stamp.project && (project.is_some() || made_in.is_empty());
    let directory = if follows { run_dir } else { &made_in };
    let pattern = match pattern.strip_prefix("./").filter(|_| is_about_paths(&surface)) {
        Some(_) if directory.is_empty() => return None,
        Some(rest) => prefix(directory) + rest,
        None => pattern,
    };
    Some(byleave_policy::Grant { id, surface, pattern })
}

/// Whether a surface's patterns are paths.
pub fn is_about_paths(surface: &str) -> bool {
    let family = surface.trim_end_matches("_read").trim_end_matches("_write");
    matches!(
        family,
        "path" | "external_directory" | "read" | "write" | "edit" | "grep" | "find" | "ls"
    )
}

/// Patterns have no escapes; `?` is the narrowest thing that matches a `*`.
fn prefix(run_dir: &str) -> String {
    run_dir.trim_end_matches('/').replace('*', "?") + "/"
}
