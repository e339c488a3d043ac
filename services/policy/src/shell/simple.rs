//! One simple command: its assignments, redirects and words, with each value a variable may have.

use super::braces;
use super::directories::{Directories, Flow};
use super::expand::{Argument, Environment};
use super::syntax::{Assignment, Piece, Redirect, Span, Word};
use super::walk::{Walked, Walker};
use crate::analysis::{Access, Certainty};
use crate::{built_in, programs};

/// How many combinations of variables' values are tried for one command.
const MAX_GUESSES: usize = 256;

struct Expansion {
    arguments: Vec<Argument>,
    before_braces: Option<Vec<String>>,
}

impl Walker<'_> {
    pub(super) fn simple(
        &mut self,
        assignments: &[Assignment],
        words: &[Word],
        at: &Directories,
    ) -> Walked {
        for assignment in assignments {
            let values = self.assign(assignment, false, at)?;
            if !words.is_empty() {
                values.iter().for_each(|value| self.exported(value, at));
            }
        }
        let mut flow = None::<Flow>;
        for Expansion { arguments, before_braces } in self.expansions(words, at)? {
            let function =
                arguments.first().and_then(|name| self.functions.remove_entry(&name.text));
            let only_if_named = function.as_ref().is_some_and(|(_, (_, certain))| *certain);
            let mut next = self.invoke(&arguments, before_braces, only_if_named, at)?;
            // It is out of the table while it is walked, so a call to itself is an ordinary command.
            if let Some((name, function)) = function {
                self.pass(arguments.iter().skip(1));
                next = next.or(&self.nested(|walker| walker.node(&function.0, at))?);
                self.functions.entry(name).or_insert(function);
            }
            flow = Some(flow.map_or_else(|| next.clone(), |flow| flow.or(&next)));
        }
        Ok(flow.unwrap_or_else(|| Flow::staying(at)))
    }

    /// Records a variable's values. A loop's are matched against files, and an assignment's not yet.
    pub(super) fn assign(
        &mut self,
        assignment: &Assignment,
        globs: bool,
        at: &Directories,
    ) -> Walked<Vec<Argument>> {
        let mut values: Vec<_> = self
            .expansions(&assignment.values, at)?
            .into_iter()
            .flat_map(|expansion| expansion.arguments)
            .collect();
        for value in values.iter_mut().filter(|_| !globs) {
            value.glob = None;
        }
        if values.is_empty() {
            values.push(Argument::default());
        }
        for value in &values {
            self.set(&assignment.name, value.clone(), &assignment.span);
        }
        Ok(values)
    }

    pub(super) fn set(&mut self, name: &str, value: Argument, span: &Span) {
        if programs::changes_what_runs(name, &value.text) {
            self.unknowable(span.clone(), &format!("setting {name} changes what commands run"));
        }
        self.check_subscript(&value);
        self.remember(name, value);
    }

    /// Records the arguments of a function or `sh -c` as values of `$1` to `$9`, `$@` and `$*`.
    pub(super) fn pass<'a>(&mut self, arguments: impl Iterator<Item = &'a Argument>) {
        let arguments: Vec<_> = arguments.collect();
        for (position, argument) in (1..=9).zip(&arguments) {
            self.remember(&position.to_string(), (*argument).clone());
        }
        if !arguments.is_empty() {
            let words: Vec<_> = arguments.iter().map(|argument| argument.text.as_str()).collect();
            let text = words.join(" ");
            let all = Argument { unknown_at: text.find('$'), text, ..Argument::default() };
            self.remember("@", all.clone());
            self.remember("*", all);
        }
    }

    fn remember(&mut self, name: &str, value: Argument) {
        let values = self.variables.entry(name.to_owned()).or_default();
        let is_new = || values.iter().all(|known| known.text != value.text);
        if value.unknown_at != Some(0) && values.len() < MAX_GUESSES && is_new() {
            values.push(value);
        }
    }

    /// bash runs a substitution in `a[…]` when it evaluates the text, however that was quoted.
    pub(super) fn check_subscript(&mut self, value: &Argument) {
        let subscript = value.text.split_once('[').map_or("", |(_, subscript)| subscript);
        let substitutes = subscript.split("$(").skip(1).any(|after| !after.starts_with(['…', '(']));
        if (substitutes || subscript.contains('`')) && value.text.split(' ').any(is_subscripted) {
            self.unreadable(value.span.clone(), "the shell may run what its subscript holds");
        }
    }

    pub(super) fn redirect(&mut self, redirect: &Redirect, at: &Directories) -> Walked<()> {
        let (Redirect::File { target, .. } | Redirect::Duplicate(target) | Redirect::Input(target)) =
            redirect;
        for Expansion { arguments, .. } in self.expansions(std::slice::from_ref(target), at)? {
            for argument in arguments {
                let access = match redirect {
                    Redirect::Input(_) => {
                        self.input = Some(argument.text.into());
                        continue;
                    }
                    Redirect::Duplicate(_)
                        if argument
                            .text
                            .bytes()
                            .all(|byte| byte.is_ascii_digit() || byte == b'-') =>
                    {
                        continue;
                    }
                    Redirect::File { writes: false, .. } => Access::Read,
                    Redirect::File { reads: true, .. } => Access::Edit,
                    _ => Access::Write,
                };
                self.path(&argument, access, Certainty::Certain, at);
            }
        }
        Ok(())
    }

    /// Walks what a word runs, and checks the variables that it names.
    pub(super) fn effects(&mut self, word: &Word, at: &Directories) -> Walked<()> {
        for effect in &word.effects {
            self.node(effect, at)?;
        }
        for (position, piece) in word.pieces.iter().enumerate() {
            let Piece::Variable { name, default, .. } = piece else { continue };
            let names_sibling = matches!(word.pieces.get(position + 1), Some(Piece::Bare(next) | Piece::Quoted(next)) if next.starts_with(built_in::WORK_SUFFIX));
            if name == built_in::TOKEN_VARIABLE {
                self.forbid(word.span.clone(), built_in::TOKEN_REASON);
            } else if name == built_in::HOME_VARIABLE && !names_sibling {
                self.forbid(word.span.clone(), built_in::STATE_REASON);
            } else if name == built_in::HOME_VARIABLE && !self.analysis.state_dir.is_empty() {
                self.remember(
                    name,
                    Argument { text: self.analysis.state_dir.clone(), ..Argument::default() },
                );
            }
            if let Some(default) = default.as_ref().filter(|default| !default.is_empty()) {
                let text = crate::paths::expand_home(default, &self.analysis.home);
                self.remember(name, Argument { text, ..Argument::default() });
            }
        }
        Ok(())
    }

    /// The words with their variables unknown, then with each combination of values seen so far.
    fn expansions(&mut self, words: &[Word], at: &Directories) -> Walked<Vec<Expansion>> {
        let mut braced = Vec::with_capacity(words.len());
        for word in words {
            self.effects(word, at)?;
            let expanded = braces::expand(&word.pieces);
            if let Some(None) = expanded {
                self.unreadable(word.span.clone(), "its braces expand to too many words");
            }
            let expanded = expanded.flatten();
            self.spend(expanded.as_ref().map_or(1, |results| results.len() * word.span.len()))?;
            braced.push(expanded);
        }
        let known = |piece: &Piece| match piece {
            Piece::Variable { name, .. } => self.variables.get_key_value(name),
            _ => None,
        };
        let mut variables: Vec<_> = words
            .iter()
            .flat_map(|word| &word.pieces)
            .filter_map(known)
            .filter(|(_, values)| !values.is_empty())
            .collect();
        variables.sort_unstable_by_key(|(name, _)| *name);
        variables.dedup_by_key(|(name, _)| *name);
        variables.truncate(MAX_GUESSES);
        let combinations = variables
            .iter()
            .map(|(_, values)| values.len())
            .reduce(usize::saturating_mul)
            .unwrap_or(0);

        let mut expansions = vec![self.expand(words, &braced, &[], at)?];
        for mut combination in 0..combinations.min(MAX_GUESSES) {
            let mut guesses = Vec::new();
            for (name, values) in &variables {
                guesses.extend(
                    values.get(combination % values.len()).map(|value| (name.as_str(), value)),
                );
                combination /= values.len();
            }
            expansions.push(self.expand(words, &braced, &guesses, at)?);
        }
        Ok(expansions)
    }

    fn expand(
        &self,
        words: &[Word],
        braced: &[Option<Vec<Vec<Piece>>>],
        guesses: &[(&str, &Argument)],
        at: &Directories,
    ) -> Walked<Expansion> {
        let environment =
            Environment { home: &self.analysis.home, directory: at.current(), guesses };
        let longest = guesses.iter().map(|(_, value)| value.text.len()).max().unwrap_or(0)
            + at.current().len();
        let mut arguments = Vec::with_capacity(words.len());
        for (word, results) in words.iter().zip(braced) {
            for pieces in results.as_deref().unwrap_or(std::slice::from_ref(&word.pieces)) {
                // Paid for in advance, since `$a$a` doubles with every assignment.
                let length = |piece: &Piece| match piece {
                    Piece::Bare(text) | Piece::Quoted(text) => text.len(),
                    Piece::Variable { .. } | Piece::Computed(_) => longest,
                };
                self.spend(pieces.iter().map(length).sum())?;
                environment.expand(pieces, &word.span, &mut arguments);
            }
        }
        let before_braces = braced.iter().any(Option::is_some).then(|| {
            let mut typed = Vec::new();
            words.iter().for_each(|word| environment.expand(&word.pieces, &word.span, &mut typed));
            typed.into_iter().map(|argument| argument.text).collect()
        });
        Ok(Expansion { arguments, before_braces })
    }
}

fn is_subscripted(word: &str) -> bool {
    let is_name = |last: char| last.is_ascii_alphanumeric() || last == '_';
    word.split('[').rev().skip(1).any(|before| before.ends_with(is_name))
}
