//! Policy files, shell and path analysis, and the verdict.
//!
//! The crate is pure: it reads no clock, disk or database. A call passes through three steps.
//!
//! 1. [`Policy::compile`] merges layers of [`PolicyFile`]s and indexes their rules, once.
//! 2. [`Policy::analyse`] lists what a [`CallRef`] would do: its commands, paths and unknowns.
//! 3. [`Policy::evaluate`] gives the [`Verdict`], or first names the [`Facts`] that it needs.
//!
//! Modules import only from earlier rows:
//!
//! | Modules | Job |
//! |---|---|
//! | `paths`, `endpoint`, `wildcard`, `braces`, `access`, `facts`, `verdict`, `limits` | Text helpers and plain types |
//! | `file`, `built_in`, `host_files`, `runs_outside` | The policy file, and the rules that need none |
//! | `programs`, `findings` | What known programs do, and the result of analysis |
//! | `rules` | Merged and indexed rules |
//! | `policy`, `grants`, `lint` | A compiled policy, remembered approvals, and warnings |
//! | `edit` | Adds a rule to a file's text |
//! | `shell` | Follows a shell command |
//! | `analysis` | Step 2 |
//! | `evaluate`, `redact` | Step 3, and what the log keeps of a call |
//! | `advice` | The rules that would stop a call from asking |
//!
//! ```
//! use byleave_policy::{Action, CallRef, Facts, Layer, Place, Policy, PolicyFile};
//!
//! let file = PolicyFile::parse(br#"{"permission": {"bash": {"git push *": "deny"}}}"#)?;
//! let policy = Policy::compile(&[Layer { scope: "default".into(), version: 1, file }]);
//! let input = serde_json::json!({"command": "timeout 60 git push"});
//! let place = Place { cwd: "/srv/api", run_dir: "/srv/api", ..Place::default() };
//! let analysis = policy.analyse(CallRef { tool: "bash", input: &input }, place)?;
//! let verdict = policy.evaluate(&analysis, &Facts::default());
//! assert_eq!(verdict.map(|verdict| verdict.action), Ok(Action::Deny));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod advice;
mod analysis;
mod braces;
mod built_in;
mod edit;
mod endpoint;
mod evaluate;
mod facts;
mod file;
mod findings;
mod grants;
mod host_files;
mod limits;
mod lint;
mod paths;
mod policy;
mod programs;
mod redact;
mod rules;
mod runs_outside;
mod shell;
pub mod syntax;
mod verdict;
mod wildcard;

pub use byleave_tool_call::CallRef;
pub use edit::{EditError, Edited, NewRule, with_rule};
pub use endpoint::{Endpoint, LISTEN, LOCALHOST, is_private};
pub use evaluate::{FileKind, FileRules, PathPatterns, Restriction, Watchlist};
pub use facts::{
    Facts, GitFact, IgnoreFiles, NeedFacts, PathFact, PathKind, Search, Symlinks, Traversal,
};
pub use file::{GrantLimits, GrantReach, Layer, ParseError, PolicyFile, without_named_commands};
pub use findings::{Analysis, Place, Safeguards};
pub use grants::{Grant, GrantPattern, Grants, OUTSIDE_SANDBOX, without_secrets};
pub use host_files::{Account, Base, FileSet, Files, HostFiles};
pub use limits::{LimitError, MAX_COMMAND_BYTES, MAX_NESTING, MAX_RULES};
pub use lint::{Warning, lint};
pub use policy::Policy;
pub use runs_outside::RUNS_OUTSIDE;
pub use verdict::{Action, Cause, Condition, Enforcement, Part, RuleOrigin, RuleRef, Verdict};

/// The policy of a new database until one is set, as a commented file.
pub const STARTER: &str = include_str!("starter.jsonc");

/// The policy that asks about every change. A database from before the sandbox starts with it.
pub const CAREFUL: &str = include_str!("careful.jsonc");

/// The JSON Schema of a policy file.
pub const SCHEMA: &str = include_str!("../../../../docs/policy.schema.json");
