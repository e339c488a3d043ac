//! Joins lists of rules into one that is never looser than any of them.

use super::{Rule, patterns, push};
use byleave_policy::Action;

/// One list for `lists`, each of which keeps its order, and the rules that had to be made stricter
/// with the action that each got.
pub(crate) fn strictest(surface: &str, lists: &[&[Rule]]) -> (Vec<Rule>, Vec<(Rule, Action)>) {
    let (mut joined, mut raised) = (Vec::new(), Vec::new());
    // Each list's denies and asks so far, with the rules that follow them there.
    let mut restrictions: Vec<(usize, &Rule, &[Rule])> = Vec::new();
    for (list, rule, later) in interleaved(lists) {
        let overridden = restrictions.iter().filter(|(other, earlier, exceptions)| {
            *other != list
                && earlier.action > rule.action
                && patterns::overlap(surface, &earlier.pattern, &rule.pattern)
                && !exceptions.iter().any(|exception| {
                    patterns::includes(&exception.pattern, &rule.pattern)
                        || patterns::includes(&exception.pattern, &earlier.pattern)
                })
        });
        match overridden.map(|(_, earlier, _)| *earlier).max_by_key(|earlier| earlier.action) {
            Some(stricter) => {
                raised.push((rule.clone(), stricter.action));
                let meets = |last: &&Rule| patterns::overlap(surface, &last.pattern, &rule.pattern);
                let is_said = joined.iter().rfind(meets).is_some_and(|last| {
                    last.action == stricter.action
                        && patterns::includes(&last.pattern, &rule.pattern)
                });
                if !is_said {
                    push(&mut joined, stricter.on(&rule.pattern));
                }
            }
            None => push(&mut joined, rule.clone()),
        }
        if rule.action != Action::Allow {
            restrictions.push((list, rule, later));
        }
    }
    (joined, raised)
}

/// Catch-alls go first, then looser rules before stricter ones as far as each list's order allows.
fn interleaved<'a>(lists: &[&'a [Rule]]) -> Vec<(usize, &'a Rule, &'a [Rule])> {
    let loosest_from = |rules: &[Rule]| {
        let loosest = rules.iter().rev().scan(Action::Deny, |loosest, rule| {
            *loosest = rule.action.min(*loosest);
            Some(*loosest)
        });
        loosest.collect::<Vec<_>>()
    };
    // Each list's remaining rules, and for each of them from the end, the loosest action to come.
    let mut rest: Vec<_> = lists.iter().map(|rules| (*rules, loosest_from(rules))).collect();
    let mut order = Vec::new();
    loop {
        let heads = rest.iter_mut().enumerate().filter_map(|(list, remaining)| {
            let (rule, later) = remaining.0.split_first()?;
            let loosest = remaining.1.last().copied().filter(|_| !rule.is_catch_all());
            Some(((loosest, rule.action), list, rule, later, remaining))
        });
        let Some((_, list, rule, later, remaining)) = heads.min_by_key(|(key, ..)| *key) else {
            return order;
        };
        remaining.0 = later;
        remaining.1.pop();
        order.push((list, rule, later));
    }
}
