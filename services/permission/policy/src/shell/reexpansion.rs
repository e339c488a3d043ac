//! Text that the shell expands a second time. In arithmetic, and in a subscript, a name is a variable
//! whose value an error message shows, and `a[$(…)]` runs a command.

use super::directories::Directories;
use super::syntax::{Origin, Piece, Span, Word};
use super::value::{Argument, Unknown};
use super::walk::{Walked, Walker};
use crate::findings::Reach;

const COMPARISONS: &[&str] = &["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];
const WHY: &str = "the shell evaluates text in it that is not known to be a number";

impl Walker<'_> {
    pub(super) fn arithmetic(&mut self, word: &Word, at: &Directories) -> Walked<()> {
        let uses_secrets = std::mem::take(&mut self.uses_secrets);
        let outputs = self.effects(word, at)?;
        self.uses_secrets = uses_secrets;
        let is_number = |piece: &Piece| match piece {
            Piece::Variable { name, default, .. } => {
                self.variables.is_numeric(name) && default.as_deref().is_none_or(is_digits)
            }
            Piece::Computed { origin: Origin::Output(effect), .. } => {
                outputs.get(*effect) == Some(&Unknown::Number)
            }
            Piece::Computed { origin, .. } => *origin == Origin::Number,
            Piece::Bare(text) | Piece::Quoted(text) => is_digits(text),
        };
        if !word.pieces.iter().all(is_number) {
            self.unbounded(word.span.clone(), Reach::Environment, WHY);
        }
        Ok(())
    }

    /// Checks the builtins that evaluate some of their arguments.
    pub(super) fn evaluated_arguments(&mut self, name: &str, arguments: &[Argument], span: &Span) {
        let is_any =
            |word: &Argument| matches!(word.unknown, Unknown::Anything | Unknown::Listed(_));
        let may_be_option =
            |word: &Argument| is_any(word) && word.unknown_at.is_some_and(|at| at < 2);
        let names_variable = |option: &Argument, name: &Argument| {
            (option.text == "-v" || may_be_option(option))
                && (is_any(name) || name.text.contains('['))
        };
        let is_number = |word: &Argument| match word.unknown_at {
            Some(_) => {
                word.unknown == Unknown::Covered
                    || (word.unknown == Unknown::Number && word.is_one_value)
            }
            None => is_digits(&word.text),
        };
        let pairs = || arguments.iter().zip(arguments.iter().skip(1));
        let is_comparison = |word: &Argument| COMPARISONS.contains(&word.text.as_str());
        let evaluates = match name {
            "test" | "[" => {
                arguments.iter().any(|word| is_any(word) && word.splits)
                    || pairs().any(|(option, name)| names_variable(option, name))
            }
            "[[" => pairs().any(|(left, right)| {
                (left.text == "-v" && names_variable(left, right))
                    || (is_comparison(left) && !is_number(right))
                    || (is_comparison(right) && !is_number(left))
            }),
            "printf" => arguments.first().is_some_and(|first| {
                may_be_option(first)
                    || (first.text.starts_with("-v")
                        && arguments.iter().take(2).any(|it| is_any(it) || it.text.contains('[')))
            }),
            _ => false,
        };
        if evaluates {
            self.unbounded(span.clone(), Reach::Environment, WHY);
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
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

fn is_subscripted(word: &str) -> bool {
    let is_name = |last: char| last.is_ascii_alphanumeric() || last == '_';
    word.split('[').rev().skip(1).any(|before| before.ends_with(is_name))
}
