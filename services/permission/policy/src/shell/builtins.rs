//! The shell's own commands, which change what later ones mean.

use super::directories::{Directories, Directory, Flow};
use super::syntax::Span;
use super::value::{Argument, Unknown};
use super::walk::Walker;
use crate::{paths, programs};

impl Walker<'_> {
    /// What one of the shell's own commands does to later ones.
    pub(super) fn builtin(
        &mut self,
        arguments: &[Argument],
        span: &Span,
        at: &Directories,
    ) -> Flow {
        let Some((program, rest)) = arguments.split_first() else { return Flow::staying(at) };
        let name = program.text.as_str();
        let mut operands =
            rest.iter().filter(|argument| argument.text == "-" || !argument.text.starts_with('-'));
        let has_option = |letter| {
            rest.iter()
                .any(|argument| argument.text.starts_with('-') && argument.text.contains(letter))
        };
        let unknown = Argument::supplied(Unknown::Anything, span.clone());
        self.evaluated_arguments(name, rest, span);
        if programs::evaluates_subscripts(name) {
            rest.iter().for_each(|argument| self.check_subscript(argument));
        }
        match name {
            "cd" | "pushd" | "popd" => {
                self.left = self.left.or(at);
                let home = program.part(&paths::expand_home("~", &self.analysis.home));
                return match operands.next() {
                    Some(target) if target.text != "-" && name != "popd" => self.enter(target, at),
                    None if name == "cd" => self.enter(&home, at),
                    _ => Flow {
                        succeeded: self.left.or(&Directories::from_iter([Directory::UNKNOWN])),
                        failed: at.clone(),
                    },
                };
            }
            "alias" => {
                let defined = operands.filter_map(|operand| operand.text.split_once('='));
                self.aliases.extend(defined.map(|(name, text)| (name.to_owned(), text.to_owned())));
            }
            "exit" => return Flow::default(),
            "export" | "declare" | "typeset" | "local" | "readonly" => {
                if name != "export" && has_option('n') {
                    self.unknowable(span.clone(), "a name reference can set any variable");
                }
                for operand in operands {
                    self.declare(operand, name == "export", at);
                    let assigned = operand
                        .text
                        .split_once('=')
                        .filter(|_| name == "export" && operand.unknown_at.is_none());
                    assigned.into_iter().for_each(|(name, _)| self.variables.mark_assigned(name));
                }
            }
            "unset" => {
                self.functions.values_mut().for_each(|(_, certain)| *certain = false);
                operands.for_each(|variable| self.set(&variable.text, Argument::default(), span));
            }
            "read" | "mapfile" | "readarray" | "getopts" => {
                operands.for_each(|variable| self.set(&variable.text, unknown.clone(), span))
            }
            "source" | "." | "exec" => self.variables.untracked = true,
            "printf" => {
                if let Some(attached) = rest.first().and_then(|first| first.text.strip_prefix("-v"))
                {
                    let variable = operands
                        .next()
                        .filter(|_| attached.is_empty())
                        .map_or(attached, |variable| &variable.text);
                    self.set(variable, unknown, span);
                }
                self.output = Some(
                    operands
                        .map(|operand| operand.text.replace("\\n", "\n") + "\n")
                        .collect::<String>()
                        .into(),
                );
            }
            "echo" => {
                let is_option = |word: &&str| {
                    word.strip_prefix('-')
                        .is_some_and(|rest| rest.chars().all(|c| "neE".contains(c)))
                };
                let printed = rest.iter().map(AsRef::as_ref).skip_while(is_option);
                self.output = Some(printed.collect::<Vec<_>>().join(" ").into());
            }
            "cat" if rest.is_empty() => self.output.clone_from(&self.input),
            "mkdir" => {
                let base = at.current();
                let made = operands
                    .filter(|_| base != ".")
                    .map(|operand| paths::normalise(&paths::join(base, &operand.text)));
                self.made.extend(made);
            }
            "rm" | "rmdir" | "mv" => self.removed = true,
            _ => {}
        }
        Flow::staying(at)
    }

    /// A `NAME=value` argument.
    pub(super) fn declare(&mut self, argument: &Argument, exports: bool, at: &Directories) {
        let (name, value) = argument.text.split_once('=').unwrap_or((&argument.text, ""));
        if name.contains('$') {
            self.unknowable(argument.span.clone(), "it sets variables whose names are computed");
        } else if name != argument.text {
            let value = argument.part(value);
            if argument.glob.is_some() {
                self.variables
                    .remember(name, Argument::supplied(Unknown::Anything, value.span.clone()));
            }
            if exports {
                self.exported(&value, at);
            }
            self.set(name.trim_end_matches('+'), value, &argument.span);
        }
    }
}
