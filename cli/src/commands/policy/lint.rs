//! `byleave policy lint`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use byleave_policy::Warning;
use serde_json::{Value, json};

use super::file;
use byleave_output::{self as output, Format, json, text};

/// Check a file, and warn of rules that can never match; needs no server
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave policy lint policy.jsonc --strict")]
pub struct Args {
    /// JSON with comments, or `-` for standard input
    file: PathBuf,
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
}

pub fn run(args: &Args, format: Format) -> Result<()> {
    let (name, linted) =
        (args.file.display(), byleave_policy::lint(file::read(&args.file)?.as_bytes()));
    if format.json {
        let warnings = json(linted.as_deref().unwrap_or_default());
        json::print([("error", linted.as_ref().err().map(one).into()), ("warnings", warnings)])?;
    }
    let warnings = linted.with_context(|| format!("{name} is invalid"))?;
    match warnings.as_slice() {
        _ if format.json => {}
        [] => output::print(&text::line(&format!("{name} is valid, with no warnings.")))?,
        warnings => output::write(&lines(&args.file, warnings))?,
    }
    ensure!(!args.strict || warnings.is_empty(), "{name} has warnings; follow their hints");
    Ok(())
}

/// A line for each warning, in the form that editors jump from.
pub fn lines(file: &Path, warnings: &[Warning]) -> String {
    let line = |Warning { line, column, message, hint }: &Warning| {
        let file = file.display();
        text::line(&format!("{file}:{line}:{column}: warning: {message}; {hint}")) + "\n"
    };
    warnings.iter().map(line).collect()
}

pub fn json(warnings: &[Warning]) -> Value {
    warnings.iter().map(one).collect()
}

fn one(Warning { line, column, message, hint }: &Warning) -> Value {
    json!({"line": line, "column": column, "message": message, "hint": hint})
}
