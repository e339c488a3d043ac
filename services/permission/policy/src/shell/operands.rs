//! Places a command's operands on the disk, from every directory that the shell may be in.

use super::directories::{Directories, Directory};
use super::disclosure::listing;
use super::invoke::mark_unknown;
use super::syntax::Span;
use super::value::{Argument, Stdin, Unknown};
use super::walk::{Walked, Walker};
use crate::access::Access;
use crate::findings::{Certainty, Location, PathUse, Subject};
use crate::limits::MAX_PATH_BYTES;
use crate::programs::{self, Operand, Reading, Use};
use crate::{built_in, paths};

/// git's ways of naming what to leave out.
const EXCLUSIONS: &[&str] = &[":!", ":^", ":(exclude"];

impl Walker<'_> {
    pub(super) fn operands(
        &mut self,
        arguments: &[Argument],
        words: &[&str],
        span: &Span,
        only_if_named: bool,
        at: &Directories,
    ) -> Walked<()> {
        let reading = programs::read(words, &self.policy.command_effects);
        let Reading { ref operands, ref created, ref runs, uses_directory, is_opaque, .. } =
            reading;
        if let Some(option) = runs {
            self.unknowable(span.clone(), &format!("its `{option}` makes it run something else"));
        }
        if is_opaque && built_in::contains_forbidden_command(words.get(1..).unwrap_or_default()) {
            self.forbid(span.clone(), built_in::COMMAND_REASON);
        }
        if let Some(start) = self
            .unchecked_start
            .take_if(|start| uses_directory && at.iter().any(|at| at.path.as_ref() == Some(start)))
        {
            self.directory(
                &Argument { text: start + "/", span: span.clone(), ..Argument::default() },
                at,
            );
        }
        let (mut from, first_finding) = (at.clone(), self.analysis.findings.len());
        for Operand { index, text, used } in operands {
            self.spend(text.len())?;
            let Some(argument) = arguments.get(*index).map(|argument| argument.part(text)) else {
                continue;
            };
            match *used {
                Use::Path(_) if *text == "-" => {}
                Use::Path(access) => self.path(&argument, access, Certainty::Certain, &from),
                Use::Maybe(access) => self.maybe_path(&argument, access, &from),
                Use::Name(access) => self.name(&argument, access, &from),
                Use::Code => self.check_text(&argument, Access::Unknown),
                Use::Directory => from = self.enter(&argument, &from).succeeded,
                Use::Filter => self.filter(&argument, operands, &from)?,
                Use::Printed if argument.glob.is_some() && text.contains('/') => {
                    self.path(&argument, Access::Inspect, Certainty::Likely, &from)
                }
                Use::Printed => {}
            }
        }
        for (index, text) in created {
            if let Some(destination) = arguments.get(*index) {
                self.spend(text.len())?;
                self.path(&destination.part(text), Access::Write, Certainty::Certain, &from);
            }
        }
        for finding in self.analysis.findings.iter_mut().skip(first_finding) {
            if let Subject::Path(used) = &mut finding.subject {
                used.is_setup = reading.sets_up && used.access == Access::Write;
            }
        }
        self.disclosure(arguments, &reading, span, &from)?;
        self.found_commands(arguments, &reading, only_if_named, &from)?;
        self.printed = self.prints(arguments, words, &reading, &from);
        Ok(())
    }

    /// The commands that `find` or `fd` runs on what it finds.
    fn found_commands(
        &mut self,
        arguments: &[Argument],
        reading: &Reading,
        only_if_named: bool,
        at: &Directories,
    ) -> Walked<()> {
        let is_spelt_out = arguments.iter().all(|word| word.unknown == Unknown::Covered);
        let found = reading.found.as_ref().filter(|_| is_spelt_out && !reading.commands.is_empty());
        let found = found.map_or(Unknown::Anything, |names| listing(arguments, names, at));
        let at = match reading.runs_elsewhere {
            true => at.or(&Directories::from_iter([Directory::UNKNOWN])),
            false => at.clone(),
        };
        for range in &reading.commands {
            let mut inner = arguments.get(range.clone()).unwrap_or_default().to_vec();
            mark_unknown(&mut inner, if reading.appends_found { "{" } else { "{}" }, &found);
            if reading.appends_found && inner.iter().all(|word| !word.text.contains('{')) {
                let end = inner.last().map_or(0, |last| last.span.end);
                inner.push(Argument::supplied(Unknown::Anything, end..end));
            }
            let stdin = std::mem::replace(&mut self.stdin, Stdin::Other);
            self.nested(|walker| walker.invoke(&inner, None, only_if_named, &at))?;
            self.stdin = stdin;
        }
        Ok(())
    }

    /// A variable's value, which the program that inherits it may open.
    pub(super) fn exported(&mut self, value: &Argument, at: &Directories) {
        if !value.text.contains(':') || value.text.contains("://") {
            self.name(value, Access::Read, at);
        }
    }

    /// A word that is a path only if it looks like one.
    fn name(&mut self, argument: &Argument, access: Access, at: &Directories) {
        if argument.text.contains(['/', '.', '~']) || argument.glob.is_some() {
            self.maybe_path(argument, access, at);
        } else {
            self.check_text(argument, access);
        }
    }

    fn check_text(&mut self, argument: &Argument, access: Access) {
        // A variable's own mention is evaluated where it is expanded.
        let applies = access == Access::Unknown && argument.unknown_at != Some(0);
        let (state_dir, home) = (&self.analysis.state_dir, &self.analysis.home);
        let why = applies
            .then(|| built_in::why_text_is_forbidden(&argument.text, state_dir, home))
            .flatten();
        if let Some(why) = why.or_else(|| {
            (access == Access::Unknown && built_in::names_service(&argument.text))
                .then_some(built_in::API_REASON)
        }) {
            self.forbid(argument.span.clone(), why);
        }
    }

    /// A word given to a program that is not known: a path, something that holds one, or neither.
    pub(super) fn maybe_path(&mut self, argument: &Argument, access: Access, at: &Directories) {
        self.check_text(argument, access);
        let text = argument.text.as_str();
        if let Some(path) = paths::from_file_url(text) {
            return self.path(&argument.part(&path), access, Certainty::Certain, at);
        }
        if text.contains('\n')
            || text == "-"
            || EXCLUSIONS.iter().any(|prefix| text.starts_with(prefix))
        {
            return;
        }
        let first = text.trim_start_matches('/').split('/').next().unwrap_or_default();
        let is_prose = first.contains(' ') || text.contains("://");
        self.path(
            argument,
            access,
            if is_prose { Certainty::IfExists } else { Certainty::Likely },
            at,
        );
        if is_prose {
            return;
        }
        // `name=path`, `@path`, `path:target`, `revision:path` and `a,b`. An absolute path after
        // a colon is in a container or on another machine.
        let value =
            text.split_once('=').map_or(text, |(_, value)| value).trim_start_matches(['@', '<']);
        let (before, after) = value.split_once(':').unwrap_or((value, ""));
        let after = Some(after).filter(|after| !after.starts_with(['/', '~']));
        for held in
            before.split(',').map(|item| item.rsplit('=').next().unwrap_or(item)).chain(after)
        {
            if held != text && held != "/" && held.contains(['/', '.', '~']) {
                let held = argument.part(&paths::expand_home(held, &self.analysis.home));
                self.path(&held, access, Certainty::Likely, at);
            }
        }
    }

    fn filter(&mut self, filter: &Argument, operands: &[Operand], at: &Directories) -> Walked<()> {
        let roots = operands.iter().filter_map(|operand| match operand.used {
            Use::Path(access) => Some((operand.text, access)),
            _ => None,
        });
        self.spend(operands.len())?;
        for (root, access) in roots {
            for from in at.iter() {
                self.spend(root.len() + filter.text.len())?;
                let root = from
                    .path
                    .as_ref()
                    .map_or_else(|| root.to_owned(), |base| paths::join(base, root));
                for name in Location::filtered(&root, &filter.text) {
                    let unless_directories = from.unless_directories.clone();
                    let used = PathUse { unless_directories, ..PathUse::new(name, access) };
                    self.analysis.push(Subject::Path(used), Some(filter.span.clone()));
                }
            }
        }
        Ok(())
    }

    /// A directory that the shell is in, or moves to.
    pub(super) fn directory(&mut self, directory: &Argument, at: &Directories) {
        self.path(directory, Access::Inspect, Certainty::Certain, at);
    }

    /// Where a word whose start is known leads from one directory.
    pub(super) fn locate(&self, argument: &Argument, from: &Directory) -> Location {
        let base = from.path.as_deref();
        match (Location::of(&argument.text, base, &self.analysis.home), &argument.glob) {
            (Location::Disk(literal), Some(glob)) => {
                let mut directory = String::new();
                paths::push_glob_literal(&mut directory, base.unwrap_or_default());
                let tail = if glob.ends_with("**/") { "*" } else { "" };
                Location::Glob { pattern: paths::join(&directory, &[glob, tail].concat()), literal }
            }
            (location, _) => location,
        }
    }

    pub(super) fn path(
        &mut self,
        argument: &Argument,
        access: Access,
        certainty: Certainty,
        at: &Directories,
    ) {
        let text = argument.text.as_str();
        // A process substitution is a pipe, and what it runs is evaluated by itself.
        if text.is_empty() || text == "<(…)" {
            return;
        }
        if text.len() > MAX_PATH_BYTES {
            if certainty == Certainty::Certain {
                self.unreadable(argument.span.clone(), "it is too long for a path");
            }
            return;
        }
        let as_directory = text.ends_with('/') || text == ".";
        let span = Some(argument.span.clone());
        if argument.unknown_at == Some(0) {
            let name = Location::Name { text: text.to_owned(), outside: false };
            self.analysis
                .push(Subject::Path(PathUse { certainty, ..PathUse::new(name, access) }), span);
            // What is computed is most often the directory that the shell is in.
            if let Some((_, rest)) =
                text.split_once('/').filter(|(_, rest)| !rest.contains('$') && !paths::climbs(rest))
            {
                let guess = Argument {
                    text: rest.trim_start_matches('/').to_owned(),
                    span: argument.span.clone(),
                    ..Argument::default()
                };
                self.path(&guess, access, Certainty::IfExists, at);
            }
            return;
        }
        for from in at.iter() {
            let location = self.locate(argument, from);
            let unless_directories = from.unless_directories.clone();
            let used = PathUse {
                certainty,
                as_directory,
                unless_directories,
                ..PathUse::new(location, access)
            };
            self.analysis.push(Subject::Path(used), span.clone());
        }
    }
}
