//! Claude Code's own files.

use byleave_policy::{Base::*, FileSet, Files};

use crate::StarterPaths;

/// In an account's directory and in a project's `.claude`.
const SETTINGS: &[&str] = &[
    "settings*.json",
    "agents",
    "commands",
    "hooks",
    "launch.json",
    "output-styles",
    "plugins",
    "routines",
    "scheduled_tasks.json",
    "skills",
    "workflows",
];

/// The servers and trusted folders, cached policies, the program, and what each shell call sources.
const ACCOUNT_SETTINGS: &[&str] = &[
    ".claude.json",
    ".config.json",
    "policy-limits.json",
    "remote-settings.json",
    "local",
    "session-env",
    "shell-snapshots",
];

pub(super) const FILES: Files = Files {
    settings: &[
        FileSet::new(Config, "", SETTINGS),
        FileSet::new(Config, "", ACCOUNT_SETTINGS),
        FileSet::new(AnyDir, "", &[".mcp.json"]),
        FileSet::new(Home, "", &[".claude.json"]),
        FileSet::new(Root, "", &["etc/claude-code", "private/etc/claude-code"]),
        FileSet::new(Root, "", &["library/application support/claudecode"]),
    ],
    sign_ins: &[FileSet::new(Config, "", &[".credentials.json"])],
};

pub(super) const STARTER_PATHS: StarterPaths = StarterPaths {
    output_dirs: &[".claude/plans", ".claude/projects/*/tool-results"],
    sign_ins: &[".claude/.credentials.json"],
};
