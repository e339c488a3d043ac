//! One simple command: its assignments, redirects and words, with each value a variable may have.

use super::braces;
use super::directories::{Directories, Flow};
use super::expand::Environment;
use super::syntax::{Assignment, Piece, Redirect, Span, Word};
use super::value::{Argument, Stdin, Unknown};
use super::variables::MAX_VALUES;
use super::walk::{Walked, Walker};
use crate::access::Access;
use crate::findings::{Certainty, Reach};
use crate::programs;

/// What is known about a word before its variables are substituted.
struct Prepared {
    braced: Option<Vec<Vec<Piece>>>,
    outputs: Vec<Unknown>,
}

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
        let program = words.first().and_then(Word::literal).unwrap_or_default();
        let is_function =
            self.functions.contains_key(program) || self.aliases.contains_key(program);
        let has_variables = |word: &Word| word.literal().is_none();
        let uses_secrets = !is_function
            && (!assignments.is_empty() || words.iter().any(has_variables))
            && (tests_if_set(words) || (!program.is_empty() && programs::may_use_secrets(program)));
        let outer = std::mem::replace(&mut self.uses_secrets, uses_secrets);
        for assignment in assignments {
            let was_untracked = self.variables.untracked;
            let values = self.assign(assignment, at)?;
            // Before a command, `IFS` holds for that command alone.
            if assignment.name == "IFS" && program == "read" && !is_function {
                self.variables.untracked = was_untracked;
            }
            if words.is_empty() {
                if !assignment.keeps_value {
                    self.variables.mark_assigned(&assignment.name);
                }
            } else {
                values.iter().for_each(|value| self.exported(value, at));
            }
        }
        let expansions = self.expansions(words, at)?;
        self.uses_secrets = outer;
        let (mut flow, mut printed) = (None::<Flow>, Unknown::Covered);
        for Expansion { arguments, before_braces } in expansions {
            self.printed = Unknown::Anything;
            let function =
                arguments.first().and_then(|name| self.functions.remove_entry(&name.text));
            let only_if_named = function.as_ref().is_some_and(|(_, (_, certain))| *certain);
            let mut next = self.invoke(&arguments, before_braces, only_if_named, at)?;
            // It is out of the table while it is walked, so a call to itself is an ordinary command.
            if let Some((name, function)) = function {
                self.pass(arguments.iter().skip(1));
                let stdin = std::mem::replace(&mut self.stdin, Stdin::Other);
                next = next.or(&self.nested(|walker| walker.branch(&function.0, at))?);
                (self.stdin, self.printed) = (stdin, Unknown::Anything);
                self.functions.entry(name).or_insert(function);
            }
            printed = printed.or(&self.printed);
            flow = Some(flow.map_or_else(|| next.clone(), |flow| flow.or(&next)));
        }
        self.printed =
            if printed == Unknown::Covered || is_function { Unknown::Anything } else { printed };
        Ok(flow.unwrap_or_else(|| Flow::staying(at)))
    }

    /// Records a variable's values.
    pub(super) fn assign(
        &mut self,
        assignment: &Assignment,
        at: &Directories,
    ) -> Walked<Vec<Argument>> {
        let mut values: Vec<_> = self
            .expansions(&assignment.values, at)?
            .into_iter()
            .flat_map(|expansion| expansion.arguments)
            .collect();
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
        if name == programs::OUTSIDE_VARIABLE {
            self.analysis.asks_outside |= value.text == "1";
        } else {
            self.analysis.sets_variables |= !programs::only_styles_output(name);
        }
        self.check_subscript(&value);
        // With `IFS` changed, an unquoted value splits in ways that are not followed.
        self.variables.untracked |= name == "IFS";
        self.variables.remember(name, value);
    }

    /// Records the arguments of a function or `sh -c` as values of `$1` to `$9`, `$@` and `$*`.
    pub(super) fn pass<'a>(&mut self, arguments: impl Iterator<Item = &'a Argument>) {
        let arguments: Vec<_> = arguments.collect();
        for (position, argument) in (1..=9).zip(&arguments) {
            self.variables.remember(&position.to_string(), (*argument).clone());
        }
        if !arguments.is_empty() {
            let words: Vec<_> = arguments.iter().map(|argument| argument.text.as_str()).collect();
            let text = words.join(" ");
            let all = Argument { unknown_at: text.find('$'), text, ..Argument::default() };
            self.variables.remember("@", all.clone());
            self.variables.remember("*", all);
        }
    }

    pub(super) fn redirect(&mut self, redirect: &Redirect, at: &Directories) -> Walked<()> {
        let (Redirect::File { target, .. } | Redirect::Duplicate(target) | Redirect::Input(target)) =
            redirect;
        let expansions = self.expansions(std::slice::from_ref(target), at)?;
        let is_stream = |word: &Word| matches!(word.literal(), Some("1" | "2"));
        match redirect {
            Redirect::File { reads: false, .. } => {}
            Redirect::Duplicate(target) if is_stream(target) => {}
            // Only a descriptor other than 0 may be meant, so a pipe is no longer sure.
            _ => self.stdin = Stdin::Other,
        }
        for Expansion { arguments, .. } in expansions {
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
                self.analysis.redirects_input |=
                    access == Access::Read && argument.text != "/dev/null";
                let is_relative = !argument.text.starts_with(['/', '<']);
                if access != Access::Write
                    && (argument.unknown != Unknown::Covered || (is_relative && at.has_unknown()))
                {
                    self.unbounded(
                        argument.span.clone(),
                        Reach::Files,
                        "which file it reads is not known",
                    );
                }
                self.path(&argument, access, Certainty::Certain, at);
            }
        }
        Ok(())
    }

    /// Walks what a word runs and checks the variables that it names. Returns what each effect prints.
    pub(super) fn effects(&mut self, word: &Word, at: &Directories) -> Walked<Vec<Unknown>> {
        let mut outputs = Vec::with_capacity(word.effects.len());
        for effect in &word.effects {
            self.node(effect, at)?;
            outputs.push(self.printed_by(effect));
        }
        self.expanded_variables(word);
        Ok(outputs)
    }

    /// The words with their variables unknown, then with each combination of values seen so far.
    fn expansions(&mut self, words: &[Word], at: &Directories) -> Walked<Vec<Expansion>> {
        let mut prepared = Vec::with_capacity(words.len());
        for word in words {
            let outputs = self.effects(word, at)?;
            let expanded = braces::expand(&word.pieces);
            if let Some(None) = expanded {
                self.unreadable(word.span.clone(), "its braces expand to too many words");
            }
            let expanded = expanded.flatten();
            self.spend(expanded.as_ref().map_or(1, |results| results.len() * word.span.len()))?;
            prepared.push(Prepared { braced: expanded, outputs });
        }
        let mut names = Vec::from_iter(words.iter().flat_map(|word| &word.pieces).filter_map(
            |piece| match piece {
                Piece::Variable { name, .. } if !self.variables.known(name).is_empty() => {
                    Some(name.as_str())
                }
                _ => None,
            },
        ));
        names.sort_unstable();
        names.dedup();
        let counts = names.iter().map(|name| self.variables.known(name).len());
        let combinations = counts.reduce(usize::saturating_mul).unwrap_or(0);
        if combinations > MAX_VALUES
            || names.len() > MAX_VALUES
            || names.iter().any(|name| self.variables.has_overflowed(name))
        {
            let span = words
                .first()
                .zip(words.last())
                .map(|(first, last)| first.span.start..last.span.end);
            self.unreadable(span.unwrap_or_default(), "its variables have too many values to try");
            names.truncate(MAX_VALUES);
        }

        let mut expansions = vec![self.expand(words, &prepared, &[], at)?];
        for mut combination in 0..combinations.min(MAX_VALUES) {
            let mut guesses = Vec::new();
            for (name, values) in names.iter().map(|name| (*name, self.variables.known(name))) {
                guesses.extend(values.get(combination % values.len()).map(|value| (name, value)));
                combination /= values.len();
            }
            expansions.push(self.expand(words, &prepared, &guesses, at)?);
        }
        Ok(expansions)
    }

    fn expand(
        &self,
        words: &[Word],
        prepared: &[Prepared],
        guesses: &[(&str, &Argument)],
        at: &Directories,
    ) -> Walked<Expansion> {
        let (home, directory, variables) = (&self.analysis.home, at.current(), &self.variables);
        let environment = |outputs| Environment { home, directory, guesses, variables, outputs };
        let longest = guesses.iter().map(|(_, value)| value.text.len()).max().unwrap_or(0)
            + at.current().len();
        let mut arguments = Vec::with_capacity(words.len());
        for (word, Prepared { braced, outputs }) in words.iter().zip(prepared) {
            for pieces in braced.as_deref().unwrap_or(std::slice::from_ref(&word.pieces)) {
                // Charged to the budget first, since `$a$a` doubles with every assignment.
                let length = |piece: &Piece| match piece {
                    Piece::Bare(text) | Piece::Quoted(text) => text.len(),
                    Piece::Variable { .. } | Piece::Computed { .. } => longest,
                };
                self.spend(pieces.iter().map(length).sum())?;
                environment(outputs).expand(pieces, &word.span, &mut arguments);
            }
        }
        let before_braces = prepared.iter().any(|word| word.braced.is_some()).then(|| {
            let mut typed = Vec::new();
            words
                .iter()
                .for_each(|word| environment(&[]).expand(&word.pieces, &word.span, &mut typed));
            typed.into_iter().map(|argument| argument.text).collect()
        });
        Ok(Expansion { arguments, before_braces })
    }
}

/// Whether the command is `[ -n "$NAME" ]` or the like, which shows nothing of the value.
fn tests_if_set(words: &[Word]) -> bool {
    let (program, option, value) = match words {
        [program, option, value] => (program, option, value),
        [program, option, value, close] if matches!(close.literal(), Some("]" | "]]")) => {
            (program, option, value)
        }
        _ => return false,
    };
    let is_whole = match value.pieces.as_slice() {
        [Piece::Variable { quoted, .. }] => *quoted || program.literal() == Some("[["),
        _ => false,
    };
    is_whole
        && matches!(program.literal(), Some("test" | "[" | "[["))
        && matches!(option.literal(), Some("-n" | "-z"))
}
