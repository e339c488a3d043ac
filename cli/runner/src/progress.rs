//! The lines that show a run at work. Each kind has its own mark, which an agent cannot forge.

use std::path::{Path, PathBuf};

use byleave_domain::limits::clip;
use byleave_domain::prelude::*;
use byleave_proto::v1::{Call, Moved, Run, SetUp, UserMessage};
use serde_json::Value;

use super::{Plan, Start};
use byleave_output::{
    record, say,
    text::{block, line},
};

const SUMMARY_CHARS: usize = 200;

pub(crate) fn started(run: &Run, plan: &Plan, dir: &Path) {
    let verb = if matches!(plan.start, Start::Resume(_)) { "resumed" } else { "started" };
    let place = match run.project_label() {
        "" => "as a topic".to_owned(),
        name => format!("for project {name}"),
    };
    let agent = plan.launcher.adapter.with_account(&plan.declared.account);
    let (title, dir) = (record::short(run.label()), dir.display());
    say(&line(&format!("◆ {verb} \"{title}\" {place}: {agent} in {dir} ({})", run.id)));
}

/// The run works in another directory now.
pub fn moved(moved: &Moved) {
    let branch = if moved.branch.is_empty() {
        String::new()
    } else {
        format!(", on branch {}", moved.branch)
    };
    say(&line(&format!("◆ moved to {}{branch}", moved.path)));
}

pub(crate) fn not_moved(run: &Run, error: &anyhow::Error) {
    let Run { id, bound_project_id, .. } = run;
    say(&line(&format!(
        "◆ not moved: {error:#}; `byleave bind {id} {bound_project_id}` tries again"
    )));
}

/// Says which of the project's own files, named from `dir`, the host goes without.
pub(crate) fn not_trusted(folder: &Path, dir: &Path, skipped: &[PathBuf]) {
    if skipped.is_empty() {
        return;
    }
    let name = |file: &PathBuf| file.strip_prefix(dir).unwrap_or(file).display().to_string();
    let names: Vec<_> = skipped.iter().map(name).collect();
    say(&line(&format!(
        "◆ {} is not trusted, so the agent starts without {}; {}",
        folder.display(),
        names.join(", "),
        super::trust::HOW_TO_TRUST
    )));
}

pub(crate) fn pending_message(message: &UserMessage) {
    say(&line(&format!(
        "◆ a message from {} waits for the agent",
        message.by.clone().unwrap_or_default()
    )));
}

/// What the agent's signals and its hook have changed in a run.
pub(crate) fn signals(before: &Run, after: &Run) {
    let [was, is] = [before, after].map(|run| run.sessions.last().and_then(record::other_account));
    if let Some(warning) = is.filter(|_| was.is_none()) {
        say(&line(&format!("◆ {warning}")));
    }
    if let Some(budget) =
        after.low_budget().filter(|it| !it.is_spent() && before.low_budget().is_none())
    {
        notice(&budget.sentence(after.project_label()));
    }
    if before.name != after.name {
        say(&line(&format!("◆ named {}", after.name)));
    }
    if after.ready_for_merge && !before.ready_for_merge {
        say("◆ ready for merge");
    }
}

/// The run has been bound to a project.
pub fn bound(project_id: &str) {
    say(&format!("◆ bound to project {}", line(project_id)));
}

/// Something that byleave itself has to say.
pub fn notice(text: &str) {
    say(&line(&format!("◆ {text}")));
}

pub(crate) fn set_up(SetUp { step, ended, failure }: &SetUp) {
    notice(&match failure.lines().next() {
        Some(why) => format!("set-up failed at {step}: {why}"),
        None if *ended => "the worktree is set up".to_owned(),
        None => format!("setting the worktree up: {step}"),
    });
}

pub(crate) fn set_up_output(text: &str) {
    say(&block("  ┊ ", text));
}

pub(crate) fn ended(run: &Run) {
    match (&run.review, &run.change) {
        (Some(review), _) => {
            notice(&format!(
                "{}; `byleave clean {}` removes its worktree",
                review.sentence(),
                run.id
            ));
        }
        (None, Some(change)) if change.files > 0 && !change.target.is_empty() => {
            notice(&format!(
                "{} not merged; `byleave merge {}` reviews that",
                change.size(),
                run.id
            ));
        }
        _ => {}
    }
    say(&format!("◆ {}, {} · {}", run.status(), record::used(run.spend()), record::heading(run)));
}

/// A message to the agent.
pub fn user_message(text: &str) {
    say(&block("> ", text));
}

/// What the agent says.
pub fn agent_text(text: &str) {
    if !text.trim().is_empty() {
        say(&block("│ ", text));
    }
}

/// A tool call, in short.
pub fn tool_call(call: &Call) {
    let input: Value = serde_json::from_str(&call.input_json).unwrap_or_default();
    let keys = ["command", "pattern", "path", "url", "query", "name", "tool"];
    let subject =
        keys.into_iter().find_map(|key| input.get(key)?.as_str()).unwrap_or(&call.purpose);
    say(line(&format!("→ {} {}", call.tool, clip(subject, SUMMARY_CHARS))).trim_end());
}

/// Why a tool call failed.
pub fn tool_error(message: &str) {
    say(&format!("  ✗ {}", line(&clip(message.trim(), SUMMARY_CHARS))));
}

pub(crate) fn host_error(text: &str) {
    say(&block("! ", text));
}
