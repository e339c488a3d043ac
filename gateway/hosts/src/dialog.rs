//! Answering in a host's own dialog, in terms that fit every host.
//!
//! The hook of a tool call opens its gates and leaves. A second hook waits on them while the dialog
//! shows, and closes it with an answer from outside. A third reports an answer given in it.

use byleave_proto::v1::{GateOption, GrantPattern, GrantScope, HostQuestion};

pub use byleave_domain::OTHER;

/// What ties a dialog's events to their tool call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CallRef {
    /// The host's id for the call. It is empty where a dialog's event has none.
    pub id: String,
    /// Text that is the same for the call and for such an event.
    pub content: String,
}

/// An ask to put in a dialog.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DialogAsk {
    /// Its gate.
    pub gate_id: String,
    /// Why it asks, and where it would run.
    pub reason: String,
    /// A line that says where all of it can be read.
    pub show: String,
    /// A line with the command that remembers an approval. Empty if nothing can be remembered.
    pub remember: String,
    /// What remembering would cover.
    pub patterns: Vec<GrantPattern>,
    /// How far that can reach.
    pub scopes: Vec<GrantScope>,
    /// What must run in place of the call's command, if it is approved.
    pub command: Option<String>,
}

impl DialogAsk {
    /// All the text for a dialog that cannot remember.
    pub fn text(&self) -> String {
        let lines = [&self.reason, &self.show, &self.remember].map(String::as_str);
        lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

/// An answer to an ask, a plan or a call's questions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice {
    /// The call runs, or the plan is approved.
    Allow {
        /// How far to remember it, if at all.
        remember: Option<GrantScope>,
        /// What the person added.
        note: String,
    },
    /// The call does not run, the plan is declined, or the questions get no answer.
    Deny {
        /// Why, for the model.
        reason: String,
    },
    /// An answer for each question.
    Answers(Vec<Picked>),
    /// The call is over, and nobody chose.
    Closed,
}

impl Choice {
    /// A plain approval.
    pub const ALLOW: Self = Self::Allow { remember: None, note: String::new() };
}

/// The answer to one question.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Picked {
    /// The ids of its options.
    pub options: Vec<String>,
    /// The answer that [`OTHER`] stands for, or else a note.
    pub text: String,
}

impl Picked {
    /// The labels of the options, with the text in place of [`OTHER`].
    pub fn labels(&self, question: &HostQuestion) -> Vec<String> {
        let picked = question.options.iter().filter(|option| self.options.contains(&option.id));
        picked.map(|it| if it.id == OTHER { self.text.clone() } else { it.label.clone() }).collect()
    }

    /// The options with these labels. Whatever is no label is the text.
    pub fn from_labels(
        question: &HostQuestion,
        labels: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let (mut options, mut typed) = (Vec::new(), Vec::new());
        for label in labels {
            let label = label.as_ref();
            match question.options.iter().find(|it| it.id != OTHER && it.label == label) {
                Some(option) => options.push(option.id.clone()),
                None => typed.push(label.to_owned()),
            }
        }
        options.extend((!typed.is_empty()).then(|| OTHER.to_owned()));
        Self { options, text: typed.join(", ") }
    }

    /// The text, unless it is the answer itself.
    pub fn note(&self) -> &str {
        if self.options.iter().any(|option| option == OTHER) { "" } else { &self.text }
    }
}

/// What a host tells of one call's dialog.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DialogAnswer {
    /// The [`CallRef::id`] of the call.
    pub call_id: String,
    /// What came of it.
    pub choice: Choice,
    /// Whether the host has acted on it. If not, it waits for the hook's allow or deny.
    pub acted: bool,
}

/// A question whose options, each a label and its detail, have the ids 1, 2 and so on.
pub fn question(
    title: &str,
    options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    multi: bool,
    takes_text: bool,
) -> HostQuestion {
    let option = |id, label, detail| GateOption { id, label, detail, stop: false };
    let offered = options.into_iter().zip(1_usize..);
    let offered =
        offered.map(|((label, detail), id)| option(id.to_string(), label.into(), detail.into()));
    let other = takes_text.then(|| {
        option(OTHER.into(), "Something else".into(), "Give your answer as the reason".into())
    });
    HostQuestion { title: title.into(), options: offered.chain(other).collect(), multi, plan: None }
}

/// A plan to approve or decline.
pub fn plan(markdown: &str) -> HostQuestion {
    let title = "Go ahead with this plan?".to_owned();
    HostQuestion { title, plan: Some(markdown.to_owned()), ..HostQuestion::default() }
}
