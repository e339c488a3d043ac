//! pi's own files.

use byleave_policy::{Base::*, FileSet, Files};

use crate::StarterPaths;

/// In an account's directory and in a project's `.pi`. Packages are installed in `git` and `npm`.
const SETTINGS: &[&str] = &[
    "settings.json",
    "mcp.json",
    "models.json",
    "trust.json",
    "pi-permissions.jsonc",
    "system.md",
    "append_system.md",
    "agents",
    "bin",
    "extensions",
    "git",
    "npm",
    "prompts",
    "skills",
];

const SIGN_INS: &[&str] = &["auth.json", "mcp-auth.json"];

pub(super) const FILES: Files = Files {
    settings: &[
        FileSet::new(Config, "", SETTINGS),
        FileSet::new(AnyDir, ".pi", SETTINGS),
        FileSet::new(AnyDir, ".agents", &["skills"]),
    ],
    sign_ins: &[FileSet::new(Config, "", SIGN_INS)],
};

pub(super) const STARTER_PATHS: StarterPaths =
    StarterPaths { output_dirs: &[], sign_ins: &[".pi/agent/auth.json"] };
