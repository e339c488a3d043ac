//! The `bash` surface. Every rule matches a command's words as they stand; a deny or ask also
//! matches the same command spelled another way.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;

use super::Rule;
use super::index::Index;
use crate::findings::Command;
use crate::programs::{self, Shape};
use crate::{Action, paths, wildcard};

/// Stands for a space within a word, which must not match the gap between two words.
const INNER_SPACE: &str = "\u{1f}";

#[derive(Debug)]
struct CommandRule {
    rule: Arc<Rule>,
    words: Vec<String>,
    /// The words, joined.
    pattern: String,
}

/// A deny or ask taken apart, so that the order and grouping of flags do not matter.
#[derive(Debug)]
struct Restriction {
    rule: Arc<CommandRule>,
    flags: Vec<String>,
    admits_other_flags: bool,
}

#[derive(Debug)]
pub(crate) struct CommandRules {
    exact: Index<Arc<CommandRule>>,
    /// By program, then by the pattern's words that are not flags.
    restrictions: HashMap<String, Index<Restriction>>,
}

impl CommandRules {
    pub fn compile<'a>(rules: impl Iterator<Item = &'a Arc<Rule>>) -> Self {
        let mut exact = Vec::new();
        let mut restrictions: HashMap<String, Vec<_>> = HashMap::default();
        for (rule, pattern) in rules.flat_map(|rule| rule.patterns().map(move |it| (rule, it))) {
            let words = pattern_words(&pattern);
            let rule =
                Arc::new(CommandRule { rule: rule.clone(), pattern: words.join(" "), words });
            if let Some(program) = rule.words.first()
                && rule.rule.action != Action::Allow
                && !program.contains(['*', '?', '/'])
            {
                restrictions.entry(program.clone()).or_default().push(restriction(&rule));
            }
            exact.push((rule.pattern.clone(), rule));
        }
        let index = |(program, list)| (program, Index::from_iter(list));
        Self {
            exact: Index::from_iter(exact),
            restrictions: restrictions.into_iter().map(index).collect(),
        }
    }

    /// The rule that decides a command. `default` is what applies when none does.
    pub fn decide(&self, command: &Command, home: &str, default: Action) -> Option<&Rule> {
        let words = spell_all(&command.words, home);
        let mut spellings = vec![words.join(" ")];
        spellings.extend(with_home_abbreviated(&words, home));
        spellings
            .extend(command.before_braces.as_ref().map(|typed| spell_all(typed, home).join(" ")));
        let counts = |rule: &&CommandRule| !(command.only_if_named && rule.rule.is_catch_all());
        let strictness = |rule: Option<&CommandRule>| {
            rule.map_or((default, true), |rule| rule.rule.strictness())
        };
        let is_broad =
            |rule: &CommandRule| rule.rule.is_catch_all() || rule.rule.condition.is_some();

        let mut exact = self.last(&spellings).filter(counts);
        if strictness(exact).0 == Action::Ask && exact.is_none_or(is_broad) {
            let plain = programs::without_harmless_options(&words);
            exact = plain.and_then(|plain| self.last(&[plain])).filter(counts).or(exact);
        }
        let respelt = self.last(&other_spellings(command, &spellings)).filter(counts);
        let mut strictest = exact;
        for rule in respelt.into_iter().chain(self.restricting(&words, home)) {
            let excepted = |later: &CommandRule| {
                later.rule.order > rule.rule.order && self.is_exception(later, rule, &spellings)
            };
            // Of two rules that agree, the one that names the command explains more.
            let stricter = rule.rule.strictness() > strictness(strictest)
                || (rule.rule.strictness() == strictness(strictest)
                    && rule.rule.action != Action::Allow
                    && strictest.is_none_or(|held| held.rule.is_catch_all()));
            if stricter && !exact.into_iter().chain(respelt).any(excepted) {
                strictest = Some(rule);
            }
        }
        strictest.map(|rule| rule.rule.as_ref())
    }

    /// The allow on a wrapper that also spells out the command it wraps, as `timeout 5 make *` does.
    pub fn allowing_wrapped(
        &self,
        wrapper: &Command,
        inner: &Command,
        home: &str,
    ) -> Option<&Rule> {
        let rule = self.decide(wrapper, home, Action::Ask)?;
        let (words, inner) = (pattern_words(&rule.source.pattern), spell_all(&inner.words, home));
        let text = inner.join(" ");
        let spells_out = (1..words.len()).filter_map(|start| words.get(start..)).any(|end| {
            end.first().map(String::as_str) == inner.first().map(AsRef::as_ref)
                && wildcard::matches(&end.join(" "), &text)
        });
        (rule.action == Action::Allow && spells_out).then_some(rule)
    }

    /// Whether a deny names the command, even if a later rule overrides it.
    pub fn has_deny(&self, command: &Command, home: &str) -> bool {
        let words = spell_all(&command.words, home);
        self.exact.matching(&words.join(" ")).any(|rule| rule.rule.is_targeted_deny())
            || self.restricting(&words, home).iter().any(|rule| rule.rule.is_targeted_deny())
    }

    fn last(&self, spellings: &[String]) -> Option<&CommandRule> {
        let matches = spellings.iter().filter_map(|spelling| self.exact.last(spelling));
        matches.max_by_key(|rule| rule.rule.order).map(Arc::as_ref)
    }

    /// The denies and asks that describe this command in some order of its flags.
    fn restricting(&self, words: &[Cow<str>], home: &str) -> Vec<&CommandRule> {
        let program = words.first().map(|program| paths::basename(program));
        let Some(index) = program.and_then(|program| self.restrictions.get(program)) else {
            return Vec::new();
        };
        let shape = Shape::of_command(words);
        let has = |wanted: &String| shape.flags.iter().any(|flag| wildcard::matches(wanted, flag));
        let mut found = Vec::new();
        for operands in &shape.operands {
            for text in
                with_home_abbreviated(operands, home).into_iter().chain([operands.join(" ")])
            {
                let fitting = index.matching(&text).filter(|restriction| {
                    restriction.flags.iter().all(has)
                        && (restriction.admits_other_flags
                            || shape.written_flags <= restriction.flags.len())
                });
                found.extend(fitting.map(|restriction| restriction.rule.as_ref()));
            }
        }
        found
    }

    /// Whether `later` was written to override `earlier`, rather than overlapping it by accident, as
    /// `git push origin *` overlaps `git push --force*` once the flag moves to the end.
    fn is_exception(
        &self,
        later: &CommandRule,
        earlier: &CommandRule,
        spellings: &[String],
    ) -> bool {
        spellings.iter().any(|spelling| wildcard::matches(&earlier.pattern, spelling))
            || wildcard::matches(&later.pattern, &earlier.pattern)
            || wildcard::matches(&earlier.pattern, &later.pattern)
            || self
                .restricting(&Vec::from_iter(later.words.iter().map(Cow::from)), "")
                .iter()
                .any(|rule| rule.rule.order == earlier.rule.order)
    }
}

fn restriction(rule: &Arc<CommandRule>) -> (String, Restriction) {
    let shape = Shape::of_pattern(&rule.words);
    let mut operands = shape.operands.into_iter().next().unwrap_or_default();
    // Nobody means to stop only a bare `git`.
    let open = rule.pattern.ends_with('*') || (shape.has_subcommands && rule.words.len() == 1);
    if open && operands.last().is_none_or(|last| !last.ends_with('*')) {
        operands.push("*");
    }
    let admits_other_flags = shape.has_subcommands || rule.pattern.contains('*');
    let flags = shape.flags.into_iter().map(Cow::into_owned).collect();
    (operands.join(" "), Restriction { rule: rule.clone(), flags, admits_other_flags })
}

/// Splits a pattern as a shell would, so that its quotes and spacing do not matter either.
fn pattern_words(pattern: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let (mut word, mut quote) = (None::<String>, None);
    for character in pattern.chars() {
        match (character, quote) {
            ('"' | '\'', None) => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (_, Some(open)) if open == character => quote = None,
            (' ' | '\t', None) => words.extend(word.take()),
            (' ', Some(_)) => word.get_or_insert_default().push_str(INNER_SPACE),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words.iter().map(|word| paths::expand_home(word, "")).collect()
}

fn spell_all<'a>(words: &'a [String], home: &str) -> Vec<Cow<'a, str>> {
    words.iter().map(|word| spell(word, home)).collect()
}

/// A word as rules see it. `scripts/../x` must not pass for something in `scripts/`.
fn spell<'a>(word: &'a str, home: &str) -> Cow<'a, str> {
    let word: Cow<str> =
        if word.contains(' ') { word.replace(' ', INNER_SPACE).into() } else { word.into() };
    if word.starts_with('~') && !home.is_empty() {
        format!("./{word}").into()
    } else if word.contains("/..") && paths::climbs(&word) && !word.contains("://") {
        let dot = if word.starts_with("./") { "./" } else { "" };
        format!("{dot}{}", paths::normalise(&word)).into()
    } else {
        word
    }
}

fn with_home_abbreviated(words: &[impl AsRef<str>], home: &str) -> Option<String> {
    let words = words.iter().map(AsRef::as_ref);
    words.clone().any(|word| paths::below(home, word).is_some()).then(|| {
        let short =
            |word: &str| paths::abbreviate_home(word, home).unwrap_or_else(|| word.to_owned());
        words.map(short).collect::<Vec<_>>().join(" ")
    })
}

/// Spellings that may tighten a verdict and never loosen one.
fn other_spellings(command: &Command, exact: &[String]) -> Vec<String> {
    let text = command.words.join(" ");
    let mut spellings = Vec::new();
    if let Some(program) = command.words.first().filter(|program| program.contains('/')) {
        let arguments = text.strip_prefix(program.as_str()).unwrap_or_default();
        let path = paths::normalise(program);
        spellings.push(format!("{}{arguments}", paths::basename(program)));
        spellings.push(format!("./{path}{arguments}"));
        spellings.push(format!("{path}{arguments}"));
    }
    if !exact.contains(&text) {
        spellings.push(text);
    }
    spellings
}
