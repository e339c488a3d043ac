//! `byleave policy`

mod cases;
mod discover;
mod editor;
mod import;
mod lint;
mod replay;
mod rule;
mod scope;
pub(super) mod stored;
mod test;

use std::path::PathBuf;

use anyhow::Result;

use super::file;
use byleave_output::{self as output, Format};
use byleave_policy::{CAREFUL, STARTER};
use scope::ScopeArgs;

/// Set, inspect and try out the rules for tool calls
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave policy allow network docs.rs\n  byleave policy edit")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a rule that lets calls run unasked; narrower rules that ask or deny still hold
    #[command(
        after_help = "Example:\n  byleave policy allow bash 'git fetch *'\n  byleave policy allow edit '*' --project billing"
    )]
    Allow(rule::Args),
    /// Add a rule that puts calls to a person
    #[command(after_help = "Example:\n  byleave policy ask edit migrations/")]
    Ask(rule::Args),
    /// Add a rule that refuses calls
    #[command(after_help = "Example:\n  byleave policy deny bash 'git push --force *'")]
    Deny(rule::Args),
    /// Open a scope's policy in $VISUAL or $EDITOR, and set it if it is valid
    #[command(after_help = "Example:\n  byleave policy edit --project billing")]
    Edit {
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Replace a scope's policy from the next call on; after an invalid file the old one stays
    #[command(after_help = "Example:\n  byleave policy set policy.jsonc --project billing")]
    Set {
        /// JSON with comments, or `-` for standard input
        file: PathBuf,
        /// Fail unless this version is in force; 0 if the scope has none of its own
        #[arg(long, value_name = "VERSION", value_parser = |text: &str| text.trim().parse::<u64>())]
        replaces: Option<u64>,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Replace the default policy by a built-in one; the old one stays in the history
    #[command(after_help = "Example:\n  byleave policy reset --to careful")]
    Reset {
        /// Which one
        #[arg(long, default_value = "starter")]
        to: BuiltIn,
    },
    /// Print a scope's policy, as it was set
    #[command(after_help = "Example:\n  byleave policy show --version 3 | byleave policy set -")]
    Show {
        /// An earlier version [default: the one in force]
        #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
        version: Option<u64>,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// List the versions of every scope, or of one, newest first
    #[command(after_help = "Example:\n  byleave policy history --in-force")]
    History {
        /// Only the versions in force
        #[arg(long)]
        in_force: bool,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// List a scope's rules, with how often each has evaluated a call
    #[command(after_help = "Example:\n  byleave policy rules --unused")]
    Rules {
        /// Only the rules that never have
        #[arg(long)]
        unused: bool,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Record a scope's verdicts without enforcing them; built-in and managed rules still hold
    #[command(after_help = "Example:\n  byleave policy monitor on --project billing")]
    Monitor {
        /// Without it, prints the current mode
        state: Option<Switch>,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Print the JSON Schema of a policy file
    #[command(after_help = "Example:\n  byleave policy schema > policy.schema.json")]
    Schema,
    Replay(replay::Args),
    Lint(lint::Args),
    Test(test::Args),
    Import(import::Args),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum BuiltIn {
    /// Agents edit and run commands unasked, in the sandbox
    Starter,
    /// Agents read freely, and ask about every change
    Careful,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Switch {
    On,
    Off,
}

pub async fn run(Args { action, format }: Args) -> Result<()> {
    match action {
        Action::Allow(args) => rule::add(byleave_policy::Action::Allow, args, format).await,
        Action::Ask(args) => rule::add(byleave_policy::Action::Ask, args, format).await,
        Action::Deny(args) => rule::add(byleave_policy::Action::Deny, args, format).await,
        Action::Edit { scope } => editor::edit(&scope, format).await,
        Action::Set { file, replaces, scope } => stored::set(&file, replaces, &scope, format).await,
        Action::Reset { to: BuiltIn::Starter } => stored::reset(STARTER, format).await,
        Action::Reset { to: BuiltIn::Careful } => stored::reset(CAREFUL, format).await,
        Action::Show { version, scope } => stored::show(version, &scope, format).await,
        Action::History { in_force, scope } => stored::history(in_force, &scope, format).await,
        Action::Rules { unused, scope } => stored::rules(unused, &scope, format).await,
        Action::Monitor { state, scope } => {
            stored::monitor(state.map(|state| state == Switch::On), &scope, format).await
        }
        Action::Schema => output::write(byleave_policy::SCHEMA),
        Action::Replay(args) => replay::run(args, format).await,
        Action::Lint(args) => lint::run(&args, format),
        Action::Test(args) => test::run(&args, format).await,
        Action::Import(args) => import::run(args, format).await,
    }
}
