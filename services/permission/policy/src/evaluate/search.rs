//! Evaluates a recursive read by the restricted files that it would open.

use super::{Evaluator, Mode, quote};
use crate::access::Access;
use crate::findings::{Certainty, Location, PathUse, SearchUse};
use crate::{Action, Cause, Part, paths};

/// Stands for the files that no rule singles out.
const ANY_FILE: &str = "…";

impl Evaluator<'_> {
    pub(super) fn search(&mut self, used: &SearchUse) {
        if !self.rules.watches(used)
            || used.unless_directories.iter().any(|path| self.is_directory(path))
            || used.if_directory.as_ref().is_some_and(|path| !self.is_directory(path))
        {
            return;
        }
        // The sandbox hides each denied file. Staging one would still put it in the index.
        let is_masked = self.mode == Mode::Confined && used.access != Access::Stage;
        let Some(Some(matches)) = self.facts.searches.get(&used.search.id) else {
            if is_masked {
                return;
            }
            let why = "there is too much below it to rule out a denied file; search less of it";
            return self.unruled("path", &used.root, Action::Ask, Cause::Secret, why);
        };
        let reached = |location| PathUse {
            certainty: Certainty::Reached,
            tool: used.tool,
            ..PathUse::new(location, used.access)
        };
        let start = self.parts.len();
        if let Some(root) =
            self.facts.paths.get(&used.root).filter(|_| self.is_directory(&used.root))
        {
            // A deny on everything, with exceptions, may allow the root and not what it holds.
            let text = paths::join(&root.resolved, ANY_FILE);
            self.path(&reached(Location::Name { text, outside: false }));
        }
        for path in matches {
            self.path(&reached(Location::Disk(path.clone())));
        }
        let found = self.parts.split_off(start).into_iter();
        let objections = found.filter(|part| match part.action {
            Action::Allow => part.cause == Cause::Grant,
            Action::Ask => true,
            Action::Deny => !is_masked || part.cause == Cause::BuiltIn,
        });
        self.parts.extend(objections.map(as_ask));
    }
}

/// The agent did not name the file, so a person may let the search run all the same.
fn as_ask(part: Part) -> Part {
    if part.action != Action::Deny {
        return part;
    }
    let by = part.rule.as_ref().map_or_else(
        || "a built-in rule".to_owned(),
        |rule| format!("the {} rule `{}`", rule.surface, rule.pattern),
    );
    let reason = format!(
        "This call needs approval, as it would reach {}, which {by} denies. \
         Leave that file out, or name a narrower directory.",
        quote(&part.value)
    );
    let cause = if part.cause == Cause::BuiltIn { Cause::BuiltIn } else { Cause::Secret };
    Part { action: Action::Ask, cause, reason, ..part }
}
