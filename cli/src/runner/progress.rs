//! The lines that show a run at work. Each kind has its own mark, which an agent cannot forge.

use std::path::Path;

use byleave_proto::v1::{Adapter, Call, Run};
use byleave_runtime::limits::clip;
use serde_json::Value;

use crate::output::{
    record::tokens,
    say,
    text::{block, line},
};

const SUMMARY_CHARS: usize = 200;

pub fn started(run: &Run, adapter: &Adapter, dir: &Path) {
    let place = match run.bound_project_id.as_str() {
        "" => "as a topic".to_owned(),
        id => format!("for project {id}"),
    };
    say(&line(&format!("◆ {} started {place}: {adapter} in {}", run.id, dir.display())));
}

pub fn bound(project_id: &str) {
    say(&format!("◆ bound to project {}", line(project_id)));
}

pub fn ended(run: &Run) {
    say(&format!("◆ {} {}, {} tokens", line(&run.id), run.status(), tokens(run.tokens)));
}

pub fn user_message(text: &str) {
    say(&block("> ", text));
}

pub fn agent_text(text: &str) {
    if !text.trim().is_empty() {
        say(&block("│ ", text));
    }
}

pub fn tool_call(call: &Call) {
    let input: Value = serde_json::from_str(&call.input_json).unwrap_or_default();
    let keys = ["command", "pattern", "path", "url", "query", "name", "tool"];
    let subject =
        keys.into_iter().find_map(|key| input.get(key)?.as_str()).unwrap_or(&call.purpose);
    say(line(&format!("→ {} {}", call.tool, clip(subject, SUMMARY_CHARS))).trim_end());
}

pub fn tool_error(message: &str) {
    say(&format!("  ✗ {}", line(&clip(message.trim(), SUMMARY_CHARS))));
}

pub fn host_error(text: &str) {
    say(&block("! ", text));
}
