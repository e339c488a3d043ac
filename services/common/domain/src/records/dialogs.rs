//! Gates that also show in a dialog at their host.

use byleave_proto::v1::{ActorKind, Answer, Dialog, Gate};

/// Methods on [`Answer`].
#[easy_ext::ext(AnswerSource)]
pub impl Answer {
    /// The kind of actor that gave it.
    fn source(&self) -> ActorKind {
        self.by.as_ref().map_or(ActorKind::Unspecified, |by| by.kind())
    }
}

/// Methods on [`Gate`].
#[easy_ext::ext(GateDialog)]
pub impl Gate {
    /// Tells its answer apart from those that it had before.
    fn answer_key(&self) -> (String, usize, bool) {
        let is_remembered = self.answer.as_ref().is_some_and(|answer| answer.remember.is_some());
        (self.id.clone(), self.overtaken.len(), is_remembered)
    }

    /// A sentence for each person whose answer had no effect, as the dialog's came first.
    fn lost_answers(&self) -> Vec<String> {
        let lost = self.overtaken.iter().filter(|answer| answer.source() == ActorKind::Person);
        let sentence = |answer: &Answer| {
            let by = answer.by.clone().unwrap_or_default();
            format!("Another answer from {by} came after the dialog's, and had no effect.")
        };
        lost.map(sentence).collect()
    }

    /// What to tell someone whose denial may have come after an approval that is not known yet.
    fn late_denial_warning(&self) -> Option<String> {
        let answer = self.answer.as_ref().filter(|_| self.dialog() == Dialog::TellsLate)?;
        (answer.source() == ActorKind::Person && answer.options == ["deny"]).then(|| {
            format!(
                "If the call was already allowed in the host's dialog, it runs all the same, and \
                 `byleave show {}` says so once it has ended.",
                self.id
            )
        })
    }
}
