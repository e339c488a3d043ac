//! Policy files, shell and path analysis, and the verdict.

mod facts;
mod file;
mod limits;
mod verdict;

pub use facts::{Facts, NeedFacts, PathFact, PathKind};
pub use file::{ParseError, PolicyFile};
pub use limits::{LimitError, MAX_COMMAND_BYTES, MAX_NESTING, MAX_RULES};
pub use verdict::{Action, Cause, Part, RuleRef, Verdict};

/// The policy that applies until one is set, as a commented file.
pub const STARTER: &str = include_str!("starter.jsonc");

/// One version of one scope's policy.
#[derive(Debug, Clone)]
pub struct Layer {
    /// The scope's name, which verdicts repeat.
    pub scope: String,
    /// The version, which verdicts repeat.
    pub version: u64,
    /// The rules.
    pub file: PolicyFile,
}

/// A tool call, in pi's vocabulary.
#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// Its arguments.
    pub input: &'a serde_json::Value,
}

/// Where a call is made.
#[derive(Debug, Clone, Copy)]
pub struct Place<'a> {
    /// The call's own directory, absolute.
    pub cwd: &'a str,
    /// What counts as inside, and anchors relative patterns.
    pub run_dir: &'a str,
    /// The user's home, or empty.
    pub home: &'a str,
    /// `$BYLEAVE_HOME`, or empty.
    pub state_dir: &'a str,
}

/// What a call would do.
#[derive(Debug, Clone)]
pub struct Analysis {
    tool: String,
}

/// Layers, merged and indexed.
#[derive(Debug)]
pub struct Policy {}

impl Policy {
    /// Merges layers, weakest first.
    pub fn compile(_layers: &[Layer]) -> Self {
        Self {}
    }

    /// Works out what a call would do.
    pub fn analyse(&self, call: Call, _place: Place) -> Result<Analysis, LimitError> {
        Ok(Analysis { tool: call.tool.to_owned() })
    }

    /// Gives the verdict, or names the facts that it needs first.
    pub fn judge(&self, analysis: &Analysis, _facts: &Facts) -> Result<Verdict, NeedFacts> {
        Ok(Verdict::from_parts(vec![Part {
            surface: analysis.tool.clone(),
            value: "*".to_owned(),
            span: None,
            action: Action::Ask,
            cause: Cause::Unreadable,
            rule: None,
            reason: "The call was not analysed.".to_owned(),
        }]))
    }
}
