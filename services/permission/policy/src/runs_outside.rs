//! The files of a work tree that git, a shell or an editor would later run outside the sandbox.

/// Paths in lower case, from any directory of a work tree. A folder stands for all below it.
///
/// An edit of one asks, and the sandbox keeps them read-only, but for the parts of `.git` that a
/// commit writes. The hosts' settings are listed apart, in [`HostFiles`](crate::HostFiles).
pub const RUNS_OUTSIDE: &[&str] = &[
    ".git",
    ".githooks",
    ".husky",
    ".lefthook",
    ".lefthook.yml",
    "lefthook.yml",
    "lefthook-local.yml",
    ".pre-commit-config.yaml",
    ".direnv",
    ".envrc",
    ".vscode/settings.json",
    ".vscode/tasks.json",
];
