//! Policy files, shell and path analysis, and the verdict.
//!
//! The crate is pure: it reads no clock, disk or database. A call passes through three steps.
//!
//! 1. [`Policy::compile`] merges layers of [`PolicyFile`]s and indexes their rules, once.
//! 2. [`Policy::analyse`] lists what a [`Call`] would do: its commands, paths and unknowns.
//! 3. [`Policy::judge`] gives the [`Verdict`], or first names the [`Facts`] that it needs.
//!
//! ```
//! use byleave_policy::{Action, Call, Facts, Layer, Place, Policy, PolicyFile};
//!
//! let file = PolicyFile::parse(br#"{"permission": {"bash": {"git push *": "deny"}}}"#)?;
//! let policy = Policy::compile(&[Layer { scope: "default".into(), version: 1, file }]);
//! let input = serde_json::json!({"command": "timeout 60 git push"});
//! let place = Place { cwd: "/srv/api", run_dir: "/srv/api", ..Place::default() };
//! let analysis = policy.analyse(Call { tool: "bash", input: &input }, place)?;
//! let verdict = policy.judge(&analysis, &Facts::default());
//! assert_eq!(verdict.map(|verdict| verdict.action), Ok(Action::Deny));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod analysis;
mod built_in;
mod facts;
mod file;
mod grants;
mod host_files;
mod judge;
mod limits;
mod lint;
mod paths;
mod policy;
mod programs;
mod record;
mod rules;
mod shell;
pub mod syntax;
mod verdict;

pub use analysis::{Analysis, Call, Place};
pub use facts::{Facts, IgnoreFiles, NeedFacts, PathFact, PathKind, Search, Symlinks, Traversal};
pub use file::{GrantLimits, GrantReach, ParseError, PolicyFile};
pub use grants::{Grant, GrantPattern, Grants, without_secrets};
pub use host_files::{Account, Base, FileSet, Files, HostFiles};
pub use limits::{LimitError, MAX_COMMAND_BYTES, MAX_NESTING, MAX_RULES};
pub use lint::{Warning, lint};
pub use policy::{Layer, Policy};
pub use verdict::{Action, Cause, Part, RuleRef, Verdict};

/// The policy that applies until one is set, as a commented file.
pub const STARTER: &str = include_str!("starter.jsonc");

/// The JSON Schema of a policy file.
pub const SCHEMA: &str = include_str!("../../../../docs/policy.schema.json");
