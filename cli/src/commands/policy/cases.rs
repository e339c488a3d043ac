//! The file that `byleave policy test` reads: a call and its expected verdict on each line.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use byleave_proto::v1::Verdict;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use super::file;

/// Other keys are free, as notes. One that is this close to these is taken for a typing mistake,
/// since ignoring it would make the case test something else.
const OPTIONAL_KEYS: [&str; 3] = ["sandbox", "confined", "cwd"];
const SIMILARITY: f64 = 0.88;

/// A line of `check --batch`, and what is expected of it.
#[derive(Deserialize)]
pub struct Case {
    /// Its line in the file.
    #[serde(skip)]
    pub line: usize,
    pub id: Option<Value>,
    pub tool: String,
    pub input: Box<RawValue>,
    pub cwd: Option<String>,
    pub agent: Option<String>,
    pub expect: Expected,
    /// Whether the command is expected to run in the sandbox, if that matters.
    pub confined: Option<bool>,
    /// Whether the machine has a sandbox. It has by default.
    pub sandbox: Option<bool>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Expected {
    Allow,
    Ask,
    Deny,
}

impl From<Expected> for Verdict {
    fn from(expected: Expected) -> Self {
        match expected {
            Expected::Allow => Self::Allow,
            Expected::Ask => Self::Ask,
            Expected::Deny => Self::Deny,
        }
    }
}

/// Every case in the file, of which there is at least one.
pub fn read(path: &Path) -> Result<Vec<Case>> {
    let (text, name, mut cases) = (file::read(path)?, path.display(), Vec::new());
    for (text, line) in text.lines().zip(1..) {
        let text = text.trim_start_matches('\u{feff}').trim();
        if !(text.is_empty() || text.starts_with('#') || text.starts_with("//")) {
            cases.push(Case { line, ..parse(text).with_context(|| format!("{name}:{line}"))? });
        }
    }
    ensure!(!cases.is_empty(), "{name} has no cases; `byleave policy test --help` shows one");
    Ok(cases)
}

fn parse(line: &str) -> Result<Case> {
    let keys: BTreeMap<String, IgnoredAny> = serde_json::from_str(line).map_err(|error| {
        anyhow!("{}; write each case as one JSON object on one line", without_place(&error))
    })?;
    for key in keys.keys() {
        let is_near = |known: &&str| strsim::jaro_winkler(&key.to_lowercase(), known) > SIMILARITY;
        if let Some(meant) = OPTIONAL_KEYS.into_iter().find(is_near).filter(|meant| meant != key) {
            bail!("a case has no key `{key}`; write `{meant}`");
        }
    }
    serde_json::from_str(line).map_err(|error| anyhow!(without_place(&error)))
}

/// serde counts lines within the one that it was given.
fn without_place(error: &serde_json::Error) -> String {
    let place = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().trim_end_matches(&place).to_owned()
}
