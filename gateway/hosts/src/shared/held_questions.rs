//! Questions that a hook can hold but not answer. It blocks the call, with the answers as its reason.

use byleave_proto::v1::HostQuestion;
use serde_json::{Value, json};

use super::{items, text};
use crate::{Choice, Reply, dialog};

/// The questions in a tool's input, in the form that Codex and Gemini CLI share.
pub fn asked(input: &Value) -> Vec<HostQuestion> {
    let question = |asked: &Value| {
        let options = items(asked, "/options").iter();
        let options = match text(asked, "/type") {
            "yesno" => vec![("Yes", ""), ("No", "")],
            _ => options.map(|it| (text(it, "/label"), text(it, "/description"))).collect(),
        };
        let multi = asked.get("multiSelect") == Some(&json!(true));
        dialog::question(text(asked, "/question"), options, multi, true)
    };
    items(input, "/questions").iter().map(question).collect()
}

/// What the held call gets.
pub fn reply(questions: &[HostQuestion], choice: &Choice) -> Reply {
    match choice {
        Choice::Allow { note, .. } => Reply::Allow { reason: note.clone() },
        Choice::Deny { reason } => Reply::Deny { reason: reason.clone() },
        Choice::Closed => Reply::Deny { reason: "Nobody answered.".into() },
        Choice::Answers(picked) => {
            let pairs = questions.iter().zip(picked);
            let answers: Value = pairs
                .map(|(asked, picked)| json!({"question": asked.title, "answer": picked.labels(asked), "note": picked.note()}))
                .collect();
            let reason = format!(
                "This is no error: the questions were answered through byleave, so do not ask \
                 them again. The answers: {answers}"
            );
            Reply::Deny { reason }
        }
    }
}
