//! Grants on commands. A wildcard stands for no word that the command's [`Form`] needs spelled out.

use std::sync::{Arc, OnceLock};

use byleave_tool_call::secret_text;

use super::{PatternWidth, literal};
use crate::findings::Command;
use crate::programs::forms::{Form, Need, Reach, words::is_computed};
use crate::rules::{CommandRules, Rule};
use crate::{Action, paths, wildcard};

/// Marks where a pattern has a `*` in place of a secret.
const SECRET: &str = "\u{1e}";

#[derive(Debug)]
pub(super) struct CommandGrants {
    /// Tells quickly whether any pattern matches.
    together: CommandRules,
    each: Vec<CommandGrant>,
}

#[derive(Debug)]
struct CommandGrant {
    rule: Arc<Rule>,
    words: Vec<String>,
    /// For each word, whether its `*` stands for a secret.
    secret: OnceLock<Vec<bool>>,
    alone: OnceLock<CommandRules>,
}

impl CommandGrants {
    pub fn compile(rules: Vec<Arc<Rule>>) -> Self {
        let grant = |rule: Arc<Rule>| CommandGrant {
            words: split(&rule.source.pattern),
            rule,
            secret: OnceLock::new(),
            alone: OnceLock::new(),
        };
        let together = CommandRules::compile(rules.iter());
        Self { together, each: rules.into_iter().map(grant).collect() }
    }

    pub fn covering(&self, command: &Command, home: &str) -> Option<&Rule> {
        let last = self.together.decide(command, home, Action::Ask)?;
        let form = Form::of(&command.words);
        if form.reach == Reach::Once {
            return None;
        }
        let mut candidates =
            self.each.iter().rev().skip_while(|grant| grant.rule.order > last.order);
        let covering = candidates.find(|grant| {
            (grant.rule.order == last.order || grant.matches(command, home))
                && grant.admits(&command.words, &form, home)
        });
        covering.map(|grant| grant.rule.as_ref())
    }
}

impl CommandGrant {
    fn matches(&self, command: &Command, home: &str) -> bool {
        let alone = self.alone.get_or_init(|| CommandRules::compile([&self.rule].into_iter()));
        alone.decide(command, home, Action::Ask).is_some()
    }

    fn admits(&self, words: &[String], form: &Form, home: &str) -> bool {
        let pattern: Vec<_> =
            self.words.iter().map(|word| paths::expand_home(word, home)).collect();
        let is_same = |own: &String, word: &String| *own == literal(word);
        // Here a `?` was written for a `*`, so `rm -rf ?` is no grant for `rm -rf /`.
        if form.is_risky && !self.rule.source.pattern.contains('*') {
            return pattern.len() == words.len()
                && pattern.iter().zip(words).all(|(own, word)| is_same(own, word));
        }
        let secret = self.secret.get_or_init(|| secret_words(&self.rule.source.pattern));
        if secret.contains(&true) && !matches_word_by_word(&pattern, secret, words) {
            return false;
        }
        // Each word of the pattern matches one word, so `-X GET *` admits no second `-X`.
        let mut unused = Vec::from_iter(&pattern);
        form.needs.iter().all(|&(at, need)| {
            let Some(word) = words.get(at) else { return false };
            let is_like = |own: &String| {
                need == Need::Like
                    && (own.contains(char::is_alphanumeric) || secret.get(at) == Some(&true))
                    && wildcard::matches(own, word)
            };
            let found = unused.iter().position(|own| is_same(own, word) || is_like(own));
            found.map(|position| unused.remove(position)).is_some()
        })
    }
}

fn secret_words(pattern: &str) -> Vec<bool> {
    let marked = split(&secret_text::replace(pattern, SECRET));
    marked.iter().map(|word| word.contains(SECRET)).collect()
}

/// A secret is within one word, so its `*` must not run on into others.
fn matches_word_by_word(pattern: &[String], secret: &[bool], words: &[String]) -> bool {
    let is_open = pattern.last().is_some_and(|last| last == "*") && secret.last() == Some(&false);
    let fixed = pattern.len() - usize::from(is_open);
    (words.len() == fixed || (is_open && words.len() > fixed))
        && pattern.iter().zip(words).take(fixed).all(|(own, word)| wildcard::matches(own, word))
}

/// A pattern's words, without their quotes.
fn split(pattern: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for character in pattern.chars() {
        match quote {
            Some(open) if open == character => quote = None,
            None if matches!(character, ' ' | '\t') => words.extend(word.take()),
            None if matches!(character, '"' | '\'') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

pub(crate) fn offer(words: &[String], width: PatternWidth) -> Option<String> {
    let form = Form::of(words);
    match form.reach {
        Reach::Once => None,
        Reach::After(kept) if width != PatternWidth::Exact => {
            Some(written(words.get(..kept)?, &form)? + " *")
        }
        Reach::Family if width != PatternWidth::Exact => Some(written(words, &form)? + "*"),
        _ => written(words, &form),
    }
}

/// The pattern for just these words, unless one is computed or cannot be written.
pub(crate) fn written(words: &[String], form: &Form) -> Option<String> {
    let quoted = |(at, word): (usize, &String)| match word {
        _ if word.contains('\n') || (is_computed(word) && form.awk_program != Some(at)) => None,
        _ if !word.is_empty() && !word.contains([' ', '\t', '"', '\'']) => Some(literal(word)),
        _ => ['\'', '"']
            .iter()
            .find(|quote| !word.contains(**quote))
            .map(|quote| format!("{quote}{}{quote}", literal(word))),
    };
    Some(words.iter().enumerate().map(quoted).collect::<Option<Vec<_>>>()?.join(" "))
}
