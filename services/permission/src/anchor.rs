//! A grant on a path inside the run's directory is kept as `./…`, so that it follows its project
//! into a worktree, another checkout or a renamed folder.

use byleave_proto::v1::{Grant, GrantPattern, Stamp};

/// An offer as it is shown and stored.
pub fn relative(offer: byleave_policy::GrantPattern, run_dir: &str) -> GrantPattern {
    let inside = offer
        .pattern
        .strip_prefix(&prefix(run_dir))
        .filter(|_| is_about_paths(&offer.surface) && !run_dir.is_empty());
    let pattern = inside.map(|rest| format!("./{rest}")).unwrap_or(offer.pattern);
    GrantPattern { surface: offer.surface, pattern }
}

/// A grant as it applies to a call. One about another project's files does not apply.
pub fn absolute(grant: Grant, stamp: &Stamp, run_dir: &str) -> Option<byleave_policy::Grant> {
    let Grant { id, surface, pattern, project_id, .. } = grant;
    let pattern = match pattern.strip_prefix("./").filter(|_| is_about_paths(&surface)) {
        Some(_) if project_id != stamp.bound_project_id || run_dir.is_empty() => return None,
        Some(rest) => prefix(run_dir) + rest,
        None => pattern,
    };
    Some(byleave_policy::Grant { id, surface, pattern })
}

fn is_about_paths(surface: &str) -> bool {
    !matches!(surface, "bash" | "mcp" | "skill")
}

/// Patterns have no escapes; `?` is the narrowest thing that matches a `*`.
fn prefix(run_dir: &str) -> String {
    run_dir.trim_end_matches('/').replace('*', "?") + "/"
}
