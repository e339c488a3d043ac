//! OpenCode's `question` tool. An answer to it is a list of labels for each question.

use byleave_proto::v1::HostQuestion;
use serde_json::{Value, json};

use crate::{
    Choice, DialogAnswer, EventKind, Picked, dialog,
    shared::{self, items, text},
};

/// The questions of a call of that tool, or of a later event of its dialog.
pub(super) fn asked(payload: &[u8]) -> Vec<HostQuestion> {
    let payload: Value = shared::parse(payload).unwrap_or_default();
    let is_call = text(&payload, "/input/tool") == "question";
    let list = if is_call { "/output/args/questions" } else { "/questions" };
    items(&payload, list).iter().map(question).collect()
}

fn question(asked: &Value) -> HostQuestion {
    let options = items(asked, "/options").iter();
    let flag = |name| asked.get(name).and_then(Value::as_bool);
    dialog::question(
        text(asked, "/question"),
        options.map(|option| (text(option, "/label"), text(option, "/description"))),
        flag("multiple").unwrap_or(false),
        flag("custom").unwrap_or(true),
    )
}

/// What the person did in the host's dialog, which the host has acted on.
pub(super) fn answered(payload: &[u8]) -> Option<EventKind> {
    let event: Value = shared::parse(payload).ok()?;
    if text(&event, "/type") != "question_answer" {
        return None;
    }
    let picked = |(question, labels): (HostQuestion, &Value)| {
        let labels = items(labels, "").iter().map(|label| text(label, ""));
        Picked::from_labels(&question, labels)
    };
    let choice = match event.get("answers").and_then(Value::as_array) {
        Some(answers) => {
            Choice::Answers(asked(payload).into_iter().zip(answers).map(picked).collect())
        }
        None => Choice::Deny { reason: String::new() },
    };
    let call_id = text(&event, "/callId").to_owned();
    Some(EventKind::DialogAnswered(vec![DialogAnswer { call_id, choice, acted: true }]))
}

/// The reply that gives the plugin these answers.
pub(super) fn reply(payload: &[u8], picked: &[Picked]) -> String {
    let questions = asked(payload);
    let answers = picked.iter().zip(&questions).map(|(picked, question)| {
        let mut labels = picked.labels(question);
        // The host joins the labels for the model, and has no other place for a note.
        labels.extend(Some(picked.note().to_owned()).filter(|note| !note.is_empty()));
        labels
    });
    json!({"kind": "allow", "text": "", "answers": Vec::from_iter(answers)}).to_string()
}
