//! What can be remembered of an approval, and what to say about it.

use byleave_proto::v1::{Gate, GrantPattern, GrantScope, Remember};

use super::dialogs::GateDialog;

/// Methods on [`Remember`].
#[easy_ext::ext(RememberGrants)]
pub impl Remember {
    /// The most patterns that one answer may have.
    const MOST_PATTERNS: usize = 100;
}

/// Methods on [`Gate`].
#[easy_ext::ext(GateGrants)]
pub impl Gate {
    /// Whether an approval of it can be remembered with this reach.
    fn can_remember(&self, scope: GrantScope) -> bool {
        let has_project = !self.path.is_empty()
            || self.stamp.as_ref().is_some_and(|stamp| !stamp.bound_project_id.is_empty());
        !self.grant_patterns.is_empty()
            && self.grant_limits.is_none_or(|limits| scope <= limits.scope())
            && (scope == GrantScope::Run || (scope == GrantScope::Project && has_project))
    }

    /// Whether its answer remembers it for a project that is still to be registered.
    fn registers_on_remembering(&self) -> bool {
        let mut remember = self.answer.iter().flat_map(|answer| &answer.remember);
        !self.path.is_empty() && remember.any(|it| it.scope() == GrantScope::Project)
    }

    /// A warning for each pattern that its answer widened until it names nothing, for a
    /// grant whose life or reach was cut short, and for a denial that may be too late.
    fn warnings(&self) -> Vec<String> {
        let remember = self.answer.iter().flat_map(|answer| &answer.remember);
        let is_sweeping = |edited: &&GrantPattern| {
            edited.pattern.contains('*')
                && !edited.pattern.contains(char::is_alphanumeric)
                && !self.grant_patterns.contains(edited)
        };
        let warning = |GrantPattern { surface, pattern }: &GrantPattern| {
            let what = match surface.as_str() {
                "bash" => "every command that is not known to be forced or destructive".to_owned(),
                _ => format!("nearly everything under {surface}"),
            };
            format!(
                "`{pattern}` now allows {what}. To take it back, see `byleave grant list` and \
                 `byleave grant revoke`."
            )
        };
        let most = self.grant_limits.map_or(0, |limits| limits.max_seconds);
        let capped = remember.clone().filter(|remember| most > 0 && remember.ttl_seconds == most);
        let capped =
            capped.map(|_| format!("The managed policy ends a grant after {most} seconds."));
        let patterns = remember.flat_map(|remember| &remember.patterns);
        let is_unbound = self.outcome.as_ref().is_some_and(|it| it.project_id.is_empty());
        let narrowed = (self.registers_on_remembering() && is_unbound).then(|| {
            format!("It is remembered for this run only: {} did not become its project.", self.path)
        });
        patterns
            .filter(is_sweeping)
            .map(warning)
            .chain(capped)
            .chain(narrowed)
            .chain(self.late_denial_warning())
            .collect()
    }
}
