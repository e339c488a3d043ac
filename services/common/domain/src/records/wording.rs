//! Gates and decisions in a line, the same in every front end. Nothing here is escaped.

use byleave_proto::v1::{ActorKind, Decision, Gate, Subagent};

use super::dialogs::GateDialog;

/// `planner > reviewer`, or nothing for the main agent.
pub fn lineage(lineage: &[Subagent]) -> String {
    let names =
        lineage.iter().map(|agent| if agent.name.is_empty() { &*agent.id } else { &*agent.name });
    names.collect::<Vec<_>>().join(" > ")
}

/// Methods on [`Gate`].
#[easy_ext::ext(GateWording)]
pub impl Gate {
    /// The picked options as a person reads them: their labels, or "allow" or "deny" for an ask.
    fn picked_labels(&self) -> Vec<String> {
        let label = |id: &String| {
            let option = self.options.iter().find(|option| option.id == *id);
            let label = option.filter(|_| self.kind != crate::ASK).map(|option| &option.label);
            label.filter(|label| !label.is_empty()).unwrap_or(id).clone()
        };
        self.answer.iter().flat_map(|answer| &answer.options).map(label).collect()
    }

    /// What settled it and who, such as "allow, answered by NAME".
    fn settlement(&self) -> String {
        let answer = self.answer.clone().unwrap_or_default();
        let by = answer.by.unwrap_or_default();
        let how = match self.picked_labels().as_slice() {
            [] if matches!(
                by.kind(),
                ActorKind::Expiry | ActorKind::Cancellation | ActorKind::System
            ) =>
            {
                format!("closed by {by}")
            }
            [] => format!("none picked, answered by {by}"),
            options => format!("{}, answered by {by}", options.join(", ")),
        };
        let how = if answer.reason.is_empty() { how } else { format!("{how}: {}", answer.reason) };
        [how].into_iter().chain(self.lost_answers()).collect::<Vec<_>>().join(". ")
    }
}

/// Methods on [`Decision`].
#[easy_ext::ext(DecisionWording)]
pub impl Decision {
    /// Why its verdict was not enforced, in a word.
    fn unenforced_by(&self) -> Option<&'static str> {
        let safeguards = self.place.as_ref().and_then(|place| place.safeguards.as_ref());
        let is_paused = safeguards.is_some_and(|it| it.paused);
        self.monitored.then_some(if is_paused { "pause" } else { "monitor" })
    }

    /// For a shell command, where it runs: words to follow "runs".
    fn sandbox_side(&self) -> Option<&'static str> {
        let safeguards = self.place.as_ref().and_then(|place| place.safeguards.as_ref());
        match self.confined {
            true => Some("in the sandbox"),
            false if self.tool != "bash" => None,
            false if safeguards.is_some_and(|it| it.sandbox) => Some("OUTSIDE the sandbox"),
            false => Some("OUTSIDE the sandbox, as this session has none"),
        }
    }
}
