//! The input of `AskUserQuestion`, which also carries its answers: one string for each question.

use byleave_proto::v1::HostQuestion;
use serde_json::{Map, Value, json};

use crate::{
    Choice, Picked, dialog,
    shared::{items, text},
};

/// What stands between the picks of one answer.
const SEPARATOR: &str = ", ";

pub(super) fn asked(input: &Value) -> Vec<HostQuestion> {
    let option = |option: &Value| {
        let more = [text(option, "/description"), text(option, "/preview")];
        (text(option, "/label").to_owned(), more.join("\n").trim().to_owned())
    };
    let question = |question: &Value| {
        let multi = question.get("multiSelect") == Some(&Value::Bool(true));
        let options = items(question, "/options").iter().map(option);
        dialog::question(text(question, "/question"), options, multi, true)
    };
    items(input, "/questions").iter().map(question).collect()
}

/// The answers in an input. If the person left a question out, none counts as picked.
pub(super) fn answered(input: &Value) -> Choice {
    let picked = |question: &HostQuestion| {
        let answer = input.get("answers").and_then(|all| all.get(&question.title)?.as_str());
        let answer = answer.unwrap_or_default();
        let labels = if question.multi { split(answer) } else { vec![answer.to_owned()] };
        Picked::from_labels(question, labels.iter().filter(|label| !label.is_empty()))
    };
    Choice::Answers(asked(input).iter().map(picked).collect())
}

pub(super) fn with_answers(mut input: Value, picked: &[Picked]) -> Value {
    let (mut answers, mut notes) = (Map::new(), Map::new());
    for (question, picked) in asked(&input).into_iter().zip(picked) {
        let labels = picked.labels(&question);
        let answer = if question.multi { join(&labels) } else { labels.concat() };
        // The host leaves an empty answer out, as if the question had been skipped.
        let note = match picked.note() {
            "" if labels.is_empty() => "None of these.",
            note => note,
        };
        if !note.is_empty() {
            notes.insert(question.title.clone(), json!({"notes": note}));
        }
        answers.insert(question.title, answer.into());
    }
    if let Some(input) = input.as_object_mut() {
        input.extend([("answers".into(), answers.into()), ("annotations".into(), notes.into())]);
    }
    input
}

/// As the host does, this quotes a label that could be taken for several.
fn join(labels: &[String]) -> String {
    let quoted = |label: &String| match label.contains(SEPARATOR) || label.contains('"') {
        true => Value::from(label.as_str()).to_string(),
        false => label.clone(),
    };
    labels.iter().map(quoted).collect::<Vec<_>>().join(SEPARATOR)
}

fn split(mut rest: &str) -> Vec<String> {
    let mut labels = Vec::new();
    while !rest.is_empty() {
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let quoted = strings.next().and_then(Result::ok).zip(rest.get(strings.byte_offset()..));
        let (label, after) = quoted.unwrap_or_else(|| {
            let (label, after) = rest.split_once(SEPARATOR).unwrap_or((rest, ""));
            (label.to_owned(), after)
        });
        labels.push(label);
        rest = after.strip_prefix(SEPARATOR).unwrap_or(after);
    }
    labels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_read_back_as_they_were_given() {
        let options = json!([{"label": "lint, all"}, {"label": "docs"}, {"label": "a \"b\""}]);
        let input = json!({"questions": [
            {"question": "Many?", "multiSelect": true, "options": options},
            {"question": "One?", "options": options},
        ]});
        let picked = |options: &[&str], text: &str| Picked {
            options: options.iter().map(ToString::to_string).collect(),
            text: text.into(),
        };
        for answers in [
            vec![picked(&["1", "2", "3"], ""), picked(&["1"], "")],
            vec![picked(&["2", "other"], "docs, too"), picked(&["other"], "docs, or not")],
            vec![picked(&[], ""), picked(&["3"], "")],
        ] {
            assert_eq!(answered(&with_answers(input.clone(), &answers)), Choice::Answers(answers));
        }
    }
}
