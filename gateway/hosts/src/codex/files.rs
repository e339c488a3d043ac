//! Codex's own files.

use byleave_policy::{Base::*, FileSet, Files};

use crate::StarterPaths;

/// In an account's directory and in a project's `.codex`.
const SETTINGS: &[&str] = &[
    ".env",
    "config.toml",
    "*.config.toml",
    "hooks.json",
    "agents",
    "hooks",
    "plugins",
    "prompts",
    "rules",
    "skills",
];

/// The program, the helpers on its `PATH`, and what each shell call sources.
const ACCOUNT_SETTINGS: &[&str] = &["packages", "tmp/arg0", "shell_snapshots"];

const SIGN_INS: &[&str] = &["auth.json", ".credentials.json", "secrets/*.age"];

pub(super) const FILES: Files = Files {
    settings: &[
        FileSet::new(Config, "", SETTINGS),
        FileSet::new(Config, "", ACCOUNT_SETTINGS),
        FileSet::new(AnyDir, ".agents", &["plugins", "skills"]),
        FileSet::new(Root, "", &["etc/codex", "private/etc/codex"]),
    ],
    sign_ins: &[FileSet::new(Config, "", SIGN_INS)],
};

pub(super) const STARTER_PATHS: StarterPaths =
    StarterPaths { output_dirs: &[], sign_ins: &[".codex/auth.json"] };
