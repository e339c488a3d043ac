//! Gemini CLI's own files.

use byleave_policy::{Base::*, FileSet, Files};

use crate::StarterPaths;

/// In an account's `.gemini` and in a project's.
const SETTINGS: &[&str] = &[
    ".env",
    "settings.json",
    "trustedfolders.json",
    "agents",
    "commands",
    "extensions",
    "hooks",
    "policies",
    "sandbox*",
    "skills",
];

/// What the person has accepted, and the programs that the host downloads.
const ACCOUNT_SETTINGS: &[&str] = &[
    "acknowledgments",
    "mcp-server-enablement.json",
    "policy_integrity.json",
    "trusted_hooks.json",
    "tmp/bin",
];

const SIGN_INS: &[&str] = &["oauth_creds.json", "gemini-credentials.json", "*-oauth-tokens.json"];

pub(super) const FILES: Files = Files {
    settings: &[
        FileSet::new(Config, ".gemini", SETTINGS),
        FileSet::new(Config, ".gemini", ACCOUNT_SETTINGS),
        FileSet::new(AnyDir, ".agents", &["skills"]),
        FileSet::new(Root, "", &["etc/gemini-cli", "private/etc/gemini-cli"]),
        FileSet::new(Root, "", &["library/application support/geminicli"]),
    ],
    sign_ins: &[
        FileSet::new(Config, ".gemini", SIGN_INS),
        // The usual place for its API key.
        FileSet::new(Config, ".gemini", &[".env"]),
    ],
};

pub(super) const STARTER_PATHS: StarterPaths = StarterPaths {
    output_dirs: &[".gemini/tmp/*/plans", ".gemini/tmp/*/tool-outputs"],
    sign_ins: &[".gemini/oauth_creds.json"],
};
