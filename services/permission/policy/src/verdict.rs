//! The answer about a call, and how each part of the call contributed to it.

use std::fmt;
use std::ops::Range;

/// What to do with a call. Ordered by strictness, so `max` is the one that wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    /// Let it run.
    Allow,
    /// Ask a person.
    Ask,
    /// Refuse it.
    Deny,
}

impl Action {
    /// The word that policy files use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// What turns a rule's ask into an allow. Code that does not check it sees an ask.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    /// The action `confine`: the command runs in the sandbox.
    Confined,
    /// The same with `unlessRisky`: it is also not known to publish or discard anything.
    ConfinedUnlessRisky,
    /// `ifReadOnly`: it is a known reading form of a program that uses the person's sign-in.
    ReadOnly,
    /// `ifUndoable`: a snapshot holds the file.
    Undoable,
}

impl Condition {
    /// The rule's action in a few words, for lists.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Confined => "confine",
            Self::ConfinedUnlessRisky => "confine unless risky",
            Self::ReadOnly => "allow if read-only",
            Self::Undoable => "allow if undoable",
        }
    }

    pub(crate) fn confines(self) -> bool {
        matches!(self, Self::Confined | Self::ConfinedUnlessRisky)
    }
}

/// Why a part got its action.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cause {
    /// A rule matched.
    Rule,
    /// No rule matched, so `permission["*"]` or the default applied.
    Fallback,
    /// One of the rules that protect byleave itself.
    BuiltIn,
    /// What runs cannot be known: `sudo`, a computed command, a pipe into a shell, a changed `PATH`.
    Wrapper,
    /// Syntax, input or a path that could not be read.
    Unreadable,
    /// The call may show or change a secret, or what it shows has no bound. Only a person overrides it.
    Secret,
    /// A connection to this machine or a private network, which no rule names without a wildcard.
    PrivateAddress,
    /// An ask that `yoloMode` turned into an allow.
    Yolo,
    /// An ask that a remembered approval turned into an allow.
    Grant,
    /// A rule of the managed policy.
    Managed,
    /// It would run, or change what runs, beyond the sandbox's limits.
    Sandbox,
}

impl Cause {
    /// A stable name, for records.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rule => "rule",
            Self::Fallback => "fallback",
            Self::BuiltIn => "built_in",
            Self::Wrapper => "wrapper",
            Self::Unreadable => "unreadable",
            Self::Secret => "secret",
            Self::PrivateAddress => "private_address",
            Self::Yolo => "yolo",
            Self::Grant => "grant",
            Self::Managed => "managed",
            Self::Sandbox => "sandbox",
        }
    }

    /// Whether an ask with this cause may be overridden without a person seeing the call.
    pub fn is_overridable(self) -> bool {
        matches!(self, Self::Rule | Self::Fallback | Self::Wrapper)
    }
}

/// A rule, and where it is from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuleRef {
    /// The surface as written in the file.
    pub surface: String,
    /// The pattern as written in the file.
    pub pattern: String,
    /// Where it is from.
    pub origin: RuleOrigin,
}

/// Where a rule is from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RuleOrigin {
    /// A layer of the policy.
    Policy {
        /// The layer's scope.
        scope: String,
        /// The layer's version.
        version: u64,
    },
    /// A remembered approval.
    Grant {
        /// The grant's id.
        id: String,
    },
}

impl RuleRef {
    /// The scope of its layer, unless it is a grant.
    pub fn scope(&self) -> Option<&str> {
        match &self.origin {
            RuleOrigin::Policy { scope, .. } => Some(scope),
            RuleOrigin::Grant { .. } => None,
        }
    }

    /// The id of the grant, if it is one.
    pub fn grant_id(&self) -> Option<&str> {
        match &self.origin {
            RuleOrigin::Grant { id } => Some(id),
            RuleOrigin::Policy { .. } => None,
        }
    }
}

/// One command, path or tool within a call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    /// The surface that was consulted.
    pub surface: String,
    /// What was evaluated.
    pub value: String,
    /// The bytes of the submitted command that it stands for.
    pub span: Option<Range<usize>>,
    /// This part's own action.
    pub action: Action,
    /// Why.
    pub cause: Cause,
    /// The rule that matched, if one did.
    pub rule: Option<RuleRef>,
    /// One sentence about this part.
    pub reason: String,
}

/// The answer about one call: the strictest of its parts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    /// What to do.
    pub action: Action,
    /// One sentence for the agent and the person, with the rule's own deny reason.
    pub reason: String,
    /// Everything that was evaluated.
    pub parts: Vec<Part>,
    /// What the agent's machine must do if the call runs.
    pub enforcement: Enforcement,
}

/// How a call is to be run, at once or after its ask is approved.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Enforcement {
    /// In the sandbox.
    pub confined: bool,
    /// After a snapshot of the run's directory.
    pub snapshot: bool,
    /// The patterns of the secrets that the sandbox lets it read.
    pub open_secrets: Vec<String>,
}

impl Verdict {
    /// Combines parts. Call it again after adding or changing parts.
    pub fn from_parts(parts: Vec<Part>) -> Self {
        let action = parts.iter().map(|part| part.action).max().unwrap_or(Action::Ask);
        let deciding = || parts.iter().filter(|part| part.action == action);
        // A built-in rule explains more than the fallback that agrees with it.
        let telling = deciding().min_by_key(|part| match part.cause {
            Cause::BuiltIn | Cause::Managed | Cause::Unreadable | Cause::Yolo | Cause::Grant => 0,
            Cause::Secret | Cause::PrivateAddress => 1,
            Cause::Rule | Cause::Wrapper | Cause::Fallback => 2,
            Cause::Sandbox => 3,
        });
        let reason = match telling {
            Some(part) => part.reason.clone(),
            None => "The call holds nothing that can be evaluated.".to_owned(),
        };
        Self { action, reason, parts, enforcement: Enforcement::default() }
    }
}
