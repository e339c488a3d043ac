//! The files of a work tree that git, a shell or an editor would later run outside the sandbox.

/// Paths in lower case, from any directory of a work tree. A folder stands for all below it.
///
/// An edit of one asks, and the sandbox keeps them read-only, but for the parts of `.git` that a
/// commit writes. The hosts' settings are listed apart, in [`HostFiles`](crate::HostFiles).
#[rustfmt::skip]
pub const RUNS_OUTSIDE: &[&str] = &[
    ".git", ".githooks", ".husky", ".lefthook", ".lefthook-local",
    "lefthook.yml", "lefthook.yaml", "lefthook.toml", "lefthook.json", "lefthook.jsonc",
    "lefthook-local.yml", "lefthook-local.yaml", "lefthook-local.toml", "lefthook-local.json",
    "lefthook-local.jsonc",
    ".lefthook.yml", ".lefthook.yaml", ".lefthook.toml", ".lefthook.json", ".lefthook.jsonc",
    ".lefthook-local.yml", ".lefthook-local.yaml", ".lefthook-local.toml", ".lefthook-local.json",
    ".lefthook-local.jsonc",
    ".lintstagedrc", ".lintstagedrc.json", ".lintstagedrc.yaml", ".lintstagedrc.yml",
    ".lintstagedrc.js", ".lintstagedrc.cjs", ".lintstagedrc.mjs", ".lintstagedrc.ts",
    "lint-staged.config.js", "lint-staged.config.cjs", "lint-staged.config.mjs",
    "lint-staged.config.ts",
    ".pre-commit-config.yaml",
    ".direnv", ".envrc", "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml",
    ".vscode/settings.json", ".vscode/tasks.json", ".vscode/launch.json", ".vscode/mcp.json",
    ".cursor/hooks.json", ".cursor/mcp.json",
    ".devcontainer/devcontainer.json", ".devcontainer.json",
];

/// Whether writing `path` may change one of them.
pub(crate) fn is_among(path: &str) -> bool {
    let path = format!("/{}/", path.to_ascii_lowercase());
    RUNS_OUTSIDE.iter().any(|listed| {
        // Replacing a directory replaces the files in it.
        let replaces = |(directory, _)| path.ends_with(&format!("/{directory}/"));
        path.contains(&format!("/{listed}/")) || listed.split_once('/').is_some_and(replaces)
    })
}

/// A repository's settings may keep git's hooks in any directory.
const GIT_HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit \
    prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push \
    reference-transaction pre-auto-gc post-rewrite post-index-change";

/// Whether a file at `path`, by its name alone, can make a command that only reads run something.
pub(crate) fn is_active_name(path: &str) -> bool {
    let name = crate::paths::basename(path);
    // `HEAD` makes its directory a repository, and a glob turns `--pre=sh` into an option.
    name.eq_ignore_ascii_case("HEAD")
        || (!path.starts_with('/') && path.split('/').any(|name| name.starts_with('-')))
        || GIT_HOOKS.split_whitespace().any(|hook| hook.eq_ignore_ascii_case(name))
}
