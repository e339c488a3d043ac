//! OpenCode's own files.

use byleave_policy::{Base::*, FileSet, Files};

use crate::StarterPaths;

/// In an account's directory and in a project's `.opencode`, where it also installs packages.
const SETTINGS: &[&str] = &[
    "config.json",
    "opencode.json*",
    "tui.json*",
    "byleave-dialog.ts",
    ".npmrc",
    "package*.json",
    "node_modules",
    "agent",
    "agents",
    "bin",
    "command",
    "commands",
    "mode",
    "modes",
    "plugin",
    "plugins",
    "skill",
    "skills",
    "tool",
    "tools",
];

pub(super) const FILES: Files = Files {
    settings: &[
        FileSet::new(Config, "", SETTINGS),
        FileSet::new(AnyDir, ".opencode", SETTINGS),
        FileSet::new(AnyDir, "", &["opencode.json", "opencode.jsonc"]),
        FileSet::new(AnyDir, ".agents", &["skills"]),
        // The plugins and language servers that it has downloaded.
        FileSet::new(Home, "", &[".cache/opencode"]),
        FileSet::new(Root, "", &["etc/opencode", "private/etc/opencode"]),
        FileSet::new(Root, "", &["library/application support/opencode"]),
    ],
    // They are under `XDG_DATA_HOME`, which can be anywhere.
    sign_ins: &[FileSet::new(AnyDir, "", &["opencode/auth.json", "opencode/mcp-auth.json"])],
};

pub(super) const STARTER_PATHS: StarterPaths = StarterPaths {
    output_dirs: &[".local/share/opencode/plans", ".local/share/opencode/tool-output"],
    sign_ins: &[".local/share/opencode/auth.json"],
};
