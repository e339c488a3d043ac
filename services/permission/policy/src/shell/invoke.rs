//! One command with its arguments known: what it is, what it wraps, and what it does to the shell.

use super::directories::{Directories, Directory, Flow};
use super::syntax::Span;
use super::value::{Argument, Stdin, Unknown};
use super::walk::{Walked, Walker};
use crate::access::Access;
use crate::findings::{Certainty, Subject};
use crate::programs::{self, Inner, Trust, Unwrapped};
use crate::{built_in, paths};

/// A wrapper found anywhere else may be a script that only shares its name.
const SYSTEM_DIRECTORIES: &[&str] = &["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];
/// Past this many failed `cd`s in a row, the place is taken as possible whatever the disk holds.
const MAX_CONDITIONS: usize = 8;

impl Walker<'_> {
    pub(super) fn invoke(
        &mut self,
        arguments: &[Argument],
        before_braces: Option<Vec<String>>,
        only_if_named: bool,
        at: &Directories,
    ) -> Walked {
        let (Some(program), Some(last)) = (arguments.first(), arguments.last()) else {
            return Ok(Flow::staying(at));
        };
        let span = program.span.start..last.span.end.max(program.span.end);
        self.spend(arguments.iter().map(|argument| argument.text.len() + 1).sum())?;
        let words: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
        if program.unknown_at.is_some() || program.glob.is_some() {
            self.unknowable(span.clone(), "the command is computed, so what runs is not known");
        }
        if program.text.contains('/') {
            self.path(program, Access::Inspect, Certainty::BuiltInOnly, at);
        }
        if paths::basename(&program.text) == "byleave"
            && built_in::is_forbidden_command(words.get(1..).unwrap_or_default())
        {
            self.forbid(span.clone(), built_in::COMMAND_REASON);
        }
        // It is out of the table while it is walked, as an alias does not expand within itself.
        if let Some((name, text)) = self.aliases.remove_entry(&program.text) {
            self.unknowable(span.clone(), "it is an alias, which some shells expand");
            let script = [text.as_str()].into_iter().chain(words.iter().skip(1).copied());
            let script = script.collect::<Vec<_>>().join(" ");
            self.nested(|walker| walker.inner_script(&script, span.clone(), at))?;
            self.aliases.insert(name, text);
        }
        let Some(unwrapped) = programs::unwrap_command(&words) else {
            self.command(&words, before_braces, only_if_named, span.clone());
            self.describe_command(arguments, at);
            self.operands(arguments, &words, &span, only_if_named, at)?;
            return Ok(self.builtin(arguments, &span, at));
        };
        let is_genuine = program
            .text
            .rsplit_once('/')
            .is_none_or(|(directory, _)| SYSTEM_DIRECTORIES.contains(&directory));
        let stands_aside = is_genuine && !matches!(unwrapped.trust, Trust::Runner | Trust::Opaque);
        self.command(&words, before_braces, only_if_named || stands_aside, span.clone());
        let own = self.analysis.findings.len().checked_sub(1).filter(|_| stands_aside);
        let outer = (std::mem::replace(&mut self.wrapper, own), self.stdin.clone());
        let assigned = self.variables.assigned.clone();
        let flow =
            self.nested(|walker| walker.wrapped(arguments, unwrapped, only_if_named, span, at));
        (self.wrapper, self.stdin) = outer;
        self.variables.assigned = assigned;
        self.printed = Unknown::Anything;
        flow
    }

    /// Adds what is certain about the command that was just noted.
    fn describe_command(&mut self, arguments: &[Argument], at: &Directories) {
        let last = self.analysis.findings.last_mut().map(|finding| &mut finding.subject);
        let Some(Subject::Command(command)) = last else { return };
        command.is_spelt_out = arguments.iter().all(|word| {
            word.unknown_at.is_none()
                && !(word.glob.is_some() && word.text.starts_with(['*', '?', '[', '-']))
        });
        if let Some((directory, _)) = programs::git_subcommand(&command.words)
            && at.current() != "."
            && !directory.contains(['$', '*', '?', '['])
        {
            command.git_directory = Some(paths::join(at.current(), directory));
        }
    }

    fn wrapped(
        &mut self,
        arguments: &[Argument],
        wrapper: Unwrapped,
        only_if_named: bool,
        span: Span,
        at: &Directories,
    ) -> Walked {
        let select = |indices: &[usize]| {
            indices.iter().filter_map(|&index| arguments.get(index)).collect::<Vec<_>>()
        };
        select(&wrapper.assignments)
            .into_iter()
            .for_each(|assignment| self.declare(assignment, true, at));
        select(&wrapper.operands)
            .into_iter()
            .for_each(|operand| self.maybe_path(operand, Access::Unknown, at));
        for (index, text) in &wrapper.files {
            if let Some(word) = arguments.get(*index) {
                self.path(&word.part(text), Access::Unknown, Certainty::Certain, at);
            }
        }
        let directory =
            wrapper.directory.and_then(|(index, text)| Some(arguments.get(index)?.part(text)));
        let inside =
            directory.map_or_else(|| at.clone(), |directory| self.enter(&directory, at).succeeded);
        let name = arguments.first().map_or("", |program| paths::basename(&program.text));
        if wrapper.inner == Inner::Stdin {
            self.unknowable(
                span.clone(),
                "it runs commands that it reads, so what runs is not known",
            );
        } else if wrapper.trust == Trust::Opaque {
            self.unknowable(span.clone(), &format!("`{name}` changes how its command runs"));
        }
        let flow = match wrapper.inner {
            Inner::Words(start) => {
                let mut inner = arguments.get(start..).unwrap_or_default().to_vec();
                if wrapper.may_start_later {
                    self.invoke(inner.get(1..).unwrap_or_default(), None, true, &inside)?;
                }
                if wrapper.trust == Trust::Appends
                    && let Some(input) = self.input.take()
                {
                    self.fed(&inner, &input, wrapper.placeholder, &span, &inside)?;
                }
                if wrapper.trust == Trust::Appends {
                    let is_plain = wrapper.files.is_empty() && !wrapper.has_delimiter;
                    let items = match std::mem::replace(&mut self.stdin, Stdin::Other) {
                        Stdin::Empty if is_plain && !self.variables.untracked => {
                            // It then runs the command once, as it stands.
                            self.invoke(&inner, None, true, &inside)?;
                            Unknown::Covered
                        }
                        Stdin::Pipe(items) if is_plain => items,
                        _ => Unknown::Anything,
                    };
                    let end = inner.last().map_or(span.end, |last| last.span.end);
                    match wrapper.placeholder {
                        Some(placeholder) => mark_unknown(&mut inner, placeholder, &items),
                        None => inner.push(Argument::supplied(items, end..end)),
                    }
                }
                self.invoke(&inner, None, only_if_named || wrapper.trust == Trust::Runner, &inside)?
            }
            Inner::Script(text, made_from) => {
                let sources = arguments.get(made_from).unwrap_or_default();
                if sources.iter().any(|source| source.unknown_at.is_some() || source.glob.is_some())
                {
                    self.unknowable(
                        span.clone(),
                        "its script is computed, so what runs is not known",
                    );
                }
                self.pass(select(&wrapper.operands).into_iter().skip(1));
                let within = sources
                    .first()
                    .zip(sources.last())
                    .map_or(span, |(first, last)| first.span.start..last.span.end);
                self.inner_script(&text, within, &inside)?
            }
            Inner::Stdin => match self.input.take() {
                Some(text) => self.inner_script(&text, span, &inside)?,
                None => Flow::staying(at),
            },
        };
        Ok(match name {
            _ if wrapper.trust == Trust::InShell => flow,
            "eval" | "source" | "." => {
                self.variables.untracked = true;
                flow.or(&Flow::staying(at))
            }
            _ => Flow::staying(at),
        })
    }

    /// The commands that `xargs` makes of input that the script spells out.
    fn fed(
        &mut self,
        command: &[Argument],
        input: &str,
        placeholder: Option<&str>,
        span: &Span,
        at: &Directories,
    ) -> Walked<()> {
        let word = |text: String| Argument {
            unknown_at: text.find('$'),
            text,
            span: span.clone(),
            ..Argument::default()
        };
        let Some(placeholder) = placeholder else {
            let appended = input.split_whitespace().map(|item| word(item.to_owned()));
            let whole: Vec<_> = command.iter().cloned().chain(appended).collect();
            return self.invoke(&whole, None, true, at).map(drop);
        };
        for line in input.lines() {
            let mut whole = Vec::new();
            for argument in command {
                self.spend(argument.text.matches(placeholder).count() * line.len())?;
                whole.push(word(argument.text.replace(placeholder, line.trim())));
            }
            self.invoke(&whole, None, true, at)?;
        }
        Ok(())
    }

    /// A child shell neither inherits functions nor defines any in this one.
    fn inner_script(&mut self, text: &str, span: Span, at: &Directories) -> Walked {
        let functions = std::mem::take(&mut self.functions);
        // What stands for an unknown value must stay one when it is read again.
        let text = ["$((…))", "$(…)", "${…}", "$…"]
            .iter()
            .fold(text.to_owned(), |text, shown| text.replace(shown, "${_}"));
        // A trap runs later, and a new shell has only what was exported.
        let assigned = std::mem::take(&mut self.variables.assigned);
        let stdin = std::mem::replace(&mut self.stdin, Stdin::Other);
        let flow = self.script(&text, span, false, at);
        (self.variables.assigned, self.stdin) = (assigned, stdin);
        self.functions = functions;
        flow
    }

    /// Evaluates a change of directory, and says where it may lead.
    pub(super) fn enter(&mut self, target: &Argument, at: &Directories) -> Flow {
        let as_directory = Argument { text: format!("{}/", target.text), ..target.clone() };
        if target.text.is_empty() {
            return Flow::staying(at);
        }
        self.directory(&as_directory, at);
        if target.unknown_at.is_some() && target.unknown == Unknown::Covered {
            // The command is also analysed with each known value, which gives the destination.
            return Flow { succeeded: Directories::default(), failed: Directories::default() };
        }
        if target.unknown_at.is_some()
            || target.glob.is_some()
            || (target.text.starts_with('~') && self.analysis.home.is_empty())
        {
            // An empty value, or the project's own root, leaves the shell where it was.
            return Flow {
                succeeded: at.or(&Directories::from_iter([Directory::UNKNOWN])),
                failed: at.clone(),
            };
        }
        let (mut succeeded, mut failed) = (Vec::new(), Vec::new());
        for from in at.iter() {
            let base = from.path.as_deref().or(target.text.starts_with('/').then_some("/"));
            // The shell resolves `..` against the logical path, without following links.
            let path = base
                .map(|base| paths::normalise(&paths::join(base, &target.text)))
                .filter(|path| path.len() <= crate::limits::MAX_PATH_BYTES);
            if path.as_ref().is_none_or(|path| !self.made.contains(path)) || self.removed {
                let mut stayed = from.clone();
                let is_checkable =
                    !self.removed && stayed.unless_directories.len() < MAX_CONDITIONS;
                stayed.unless_directories.extend(
                    base.filter(|_| is_checkable && path.is_some())
                        .map(|base| paths::join(base, &target.text)),
                );
                failed.push(stayed);
            }
            if let Some(path) = path.as_ref().filter(|_| paths::climbs(&target.text)) {
                let only = Directories::from_iter([from.clone()]);
                self.directory(&target.part(&format!("{path}/")), &only);
            }
            succeeded.push(Directory { path, unless_directories: from.unless_directories.clone() });
        }
        Flow { succeeded: succeeded.into_iter().collect(), failed: failed.into_iter().collect() }
    }
}

/// Marks the arguments in which a wrapper replaces `placeholder`.
pub(super) fn mark_unknown(arguments: &mut [Argument], placeholder: &str, with: &Unknown) {
    for argument in arguments.iter_mut().filter(|_| !placeholder.is_empty()) {
        let Some(found) = argument.text.find(placeholder) else { continue };
        argument.is_one_value = argument.text == placeholder;
        let with = if argument.is_one_value { with.clone() } else { with.altered() };
        argument.unknown = argument.unknown.or(&with);
        argument.unknown_at = argument.unknown_at.into_iter().chain([found]).min();
    }
}
