//! Bounds what one command may show: the files below its directories, the files behind its
//! computed words, and variables.

use std::rc::Rc;

use super::directories::Directories;
use super::syntax::{Piece, Span, Word};
use super::value::{Argument, Listing, Stdin, Unknown};
use super::walk::{Walked, Walker};
use crate::access::Access;
use crate::findings::{Certainty, Reach, SearchUse, Subject};
use crate::programs::{self, Names, Output, Reading, Recursion, Shows, Use};
use crate::{Symlinks, Traversal, built_in, paths};

const MAX_ROOTS: usize = 64;
const COMPUTED: &str = "a word in it is computed, so which files it shows is not known";
const ELSEWHERE: &str = "its directory is not known, so which files it shows is not known";

impl Walker<'_> {
    pub(super) fn disclosure(
        &mut self,
        arguments: &[Argument],
        reading: &Reading,
        span: &Span,
        at: &Directories,
    ) -> Walked<()> {
        let exposure = &reading.exposure;
        if exposure.prints_environment {
            self.unbounded(span.clone(), Reach::Environment, "it shows the environment");
        }
        for name in &exposure.variables {
            self.closed_variable(name, span);
            self.shown_variable(name, span);
        }
        let mut why = exposure.unnamed_files.as_deref();
        let mut uses = vec![None; arguments.len()];
        for operand in reading.operands.iter().filter(|operand| operand.used != Use::Filter) {
            uses.get_mut(operand.index).into_iter().for_each(|used| *used = Some(operand.used));
        }
        let is_git = arguments.first().is_some_and(|first| paths::basename(&first.text) == "git");
        let compares = reading.recursion.as_ref().is_some_and(|it| it.needs_two_directories);
        // Given two paths, git compares them even if it tracks neither.
        let shows =
            if compares && reading.roots.len() == 2 { Shows::Operands } else { exposure.shows };
        let is_operand = |index| reading.roots.iter().any(|(root, _)| *root == index);
        let may_be_several = |(index, word): (usize, &Argument)| {
            (word.glob.is_some() || word.splits) && is_operand(index)
        };
        if reading.writes_second_operand && arguments.iter().enumerate().any(may_be_several) {
            self.unknowable(span.clone(), "a word in it may become the file that it writes");
        }
        for (index, (argument, used)) in arguments.iter().zip(uses).enumerate().skip(1) {
            let is_path = matches!(used, Some(Use::Path(_)));
            let is_text = !argument.splits
                && exposure.texts.binary_search(&index).is_ok()
                && (argument.unknown_at != Some(0)
                    || exposure.values.binary_search(&index).is_ok());
            match (&argument.unknown, shows) {
                (_, Shows::Nothing) => break,
                (Unknown::Listed(listing), Shows::Operands) => {
                    self.listed(listing, reading, span, at)?
                }
                (Unknown::Listed(_), _) if compares => why = Some(COMPUTED),
                (Unknown::Listed(_), _)
                    if used == Some(Use::Path(Access::Read)) && !is_operand(index) =>
                {
                    why = Some(COMPUTED);
                }
                (Unknown::Anything | Unknown::Revision, _) if is_text => {}
                (Unknown::Revision, _) if is_git => {}
                (Unknown::Anything | Unknown::Revision, _) => why = Some(COMPUTED),
                (Unknown::Number, Shows::Operands) if is_path => why = Some(COMPUTED),
                // A pattern or an option's value becomes several words, and the rest are files.
                (_, Shows::Operands) if argument.glob.is_some() && used.is_none() => {
                    self.path(argument, Access::Read, Certainty::IfExists, at);
                }
                _ => {}
            }
        }
        let reads_here = reading.operands.iter().any(|operand| {
            let reads = matches!(operand.used, Use::Path(Access::Read))
                || (shows == Shows::Operands && operand.used == Use::Maybe(Access::Read));
            reads
                && !operand.text.starts_with(['/', '<'])
                && !self.reads_pipe(reading, operand.index)
        });
        if shows != Shows::Nothing && reads_here && at.has_unknown() {
            why = Some(ELSEWHERE);
        }
        if let Some(why) = why {
            self.unbounded(span.clone(), Reach::Files, why);
        }
        reading.recursion.iter().try_for_each(|it| self.recursion(arguments, reading, it, span, at))
    }

    /// Whether the operand in word `index` is the default one, which a pipe replaces.
    fn reads_pipe(&self, reading: &Reading, index: usize) -> bool {
        index == 0
            && matches!(self.stdin, Stdin::Pipe(_))
            && reading.recursion.as_ref().is_some_and(|recursion| recursion.prefers_pipe)
    }

    fn recursion(
        &mut self,
        arguments: &[Argument],
        reading: &Reading,
        recursion: &Recursion,
        span: &Span,
        at: &Directories,
    ) -> Walked<()> {
        let roots = reading.roots.iter().filter(|(index, _)| !self.reads_pipe(reading, *index));
        let mut roots = words_of(arguments, roots);
        // A list may be empty, and the program then falls back on its directory.
        let may_vanish = |root: &Argument| root.is_one_value && root.unknown != Unknown::Covered;
        if recursion.defaults_to_here && !roots.is_empty() && roots.iter().all(may_vanish) {
            roots.push(Argument {
                text: "./".to_owned(),
                span: span.clone(),
                ..Argument::default()
            });
        }
        for root in roots.iter_mut().filter(|root| recursion.takes_pathspecs && is_pattern(root)) {
            if leaves_directory(&root.text) {
                self.unbounded(
                    span.clone(),
                    Reach::Files,
                    "its pathspec reaches above its directory",
                );
            }
            *root = Argument { text: "./".to_owned(), span: span.clone(), ..Argument::default() };
        }
        if recursion.needs_two_directories {
            // Further words narrow the comparison.
            roots.truncate(2);
        }
        let other = match roots.as_slice() {
            _ if !recursion.needs_two_directories => None,
            [one, other] if one.glob.is_none() && other.glob.is_none() => Some([other, one]),
            // A glob may become both.
            _ if roots.iter().any(|root| root.glob.is_some()) => None,
            _ => return Ok(()),
        };
        for (position, root) in roots.iter().enumerate() {
            let other = other.and_then(|pair| pair.get(position).copied());
            self.search(root, &recursion.traversal, recursion.access, other, span, at)?;
        }
        Ok(())
    }

    /// Evaluates a program that prints the files of a listing.
    fn listed(
        &mut self,
        listing: &Listing,
        reading: &Reading,
        span: &Span,
        at: &Directories,
    ) -> Walked<()> {
        if listing.at != *at || at.has_unknown() {
            self.unbounded(span.clone(), Reach::Files, ELSEWHERE);
            return Ok(());
        }
        let everything = Traversal { symlinks: Symlinks::Follow, ..Traversal::default() };
        let enters = reading.recursion.is_some() && !listing.only_files;
        for root in &listing.roots {
            self.path(root, Access::Read, Certainty::Certain, at);
            let traversal = if enters { &everything } else { &listing.traversal };
            self.search(root, traversal, Access::Read, None, span, at)?;
        }
        Ok(())
    }

    fn search(
        &mut self,
        root: &Argument,
        traversal: &Traversal,
        access: Access,
        if_directory: Option<&Argument>,
        span: &Span,
        at: &Directories,
    ) -> Walked<()> {
        if root.unknown_at.is_some() || root.text.len() > crate::limits::MAX_PATH_BYTES {
            return Ok(());
        }
        for from in at.iter() {
            // Each search holds a copy of the command's filters.
            self.spend(span.len())?;
            let cwd = from.path.as_deref().unwrap_or("/");
            let location = self.locate(root, from);
            let Some(used) =
                SearchUse::new(&self.policy.watch_digest, location, cwd, traversal.clone())
            else {
                continue;
            };
            let used = SearchUse {
                access,
                if_directory: if_directory.map(|other| paths::join(cwd, &other.text)),
                unless_directories: from.unless_directories.clone(),
                ..used
            };
            self.analysis.push(Subject::Search(Box::new(used)), Some(span.clone()));
        }
        Ok(())
    }

    /// What a command prints, as far as that bounds what another is given.
    pub(super) fn prints(
        &self,
        arguments: &[Argument],
        words: &[&str],
        reading: &Reading,
        at: &Directories,
    ) -> Unknown {
        let is_spelt_out = |word: &Argument| word.unknown == Unknown::Covered;
        let is_fixed = arguments.iter().all(|word| is_spelt_out(word) && word.glob.is_none());
        match (programs::output(words, reading), &self.stdin) {
            (Output::Names(names), _) if arguments.iter().all(is_spelt_out) => {
                listing(arguments, &names, at)
            }
            _ if !is_fixed => Unknown::Anything,
            (Output::Number, _) | (Output::Trimmed, Stdin::Pipe(Unknown::Number)) => {
                Unknown::Number
            }
            (Output::Revision, _) => Unknown::Revision,
            (Output::Filtered, Stdin::Pipe(input)) => input.clone(),
            _ => Unknown::Anything,
        }
    }

    /// Checks the variables that a word expands.
    pub(super) fn expanded_variables(&mut self, word: &Word) {
        for (position, piece) in word.pieces.iter().enumerate() {
            let Piece::Variable { name, default, .. } = piece else { continue };
            let names_sibling = matches!(word.pieces.get(position + 1), Some(Piece::Bare(next) | Piece::Quoted(next)) if next.starts_with(built_in::WORK_SUFFIX));
            if name != built_in::HOME_VARIABLE || !names_sibling {
                self.closed_variable(name, &word.span);
            } else if !self.analysis.state_dir.is_empty() {
                let text = self.analysis.state_dir.clone();
                self.variables.remember(name, Argument { text, ..Argument::default() });
            }
            if !self.uses_secrets {
                self.shown_variable(name, &word.span);
            }
            if let Some(default) = default.as_ref().filter(|default| !default.is_empty()) {
                let text = paths::expand_home(default, &self.analysis.home);
                self.variables.remember(name, Argument { text, ..Argument::default() });
            }
        }
    }

    /// byleave's own variables, which a call may not even mention.
    pub(super) fn closed_variable(&mut self, name: &str, span: &Span) {
        if name == built_in::TOKEN_VARIABLE {
            self.forbid(span.clone(), built_in::TOKEN_REASON);
        } else if name == built_in::HOME_VARIABLE {
            self.forbid(span.clone(), built_in::STATE_REASON);
        }
    }

    fn shown_variable(&mut self, name: &str, span: &Span) {
        if !self.variables.is_assigned(name)
            && !name.starts_with(|first: char| !first.is_alphabetic() && first != '_')
        {
            self.analysis.push(Subject::Variable(name.to_owned()), Some(span.clone()));
        }
    }
}

/// Whether git takes a pathspec for more than one path.
fn is_pattern(pathspec: &Argument) -> bool {
    pathspec.text.starts_with(':') || pathspec.text.contains(['*', '?', '[', '\\'])
}

/// Whether such a pathspec may match above the current directory.
fn leaves_directory(pathspec: &str) -> bool {
    let excludes = [":!", ":^", ":(exclude)"].iter().find_map(|magic| pathspec.strip_prefix(magic));
    let path = excludes.unwrap_or(pathspec);
    path.starts_with([':', '/']) || paths::climbs(path)
}

fn words_of<'a>(
    arguments: &[Argument],
    parts: impl Iterator<Item = &'a (usize, &'a str)>,
) -> Vec<Argument> {
    parts.filter_map(|(index, text)| Some(arguments.get(*index)?.part(text))).collect()
}

/// The paths that a command lists. A root or filter that is not spelled out leaves them open.
pub(super) fn listing(arguments: &[Argument], names: &Names, at: &Directories) -> Unknown {
    let is_root = |index: usize| names.roots.iter().any(|(root, _)| *root == index);
    let is_fixed = |(index, word): (usize, &Argument)| {
        word.glob.is_none() || word.text.starts_with("--") || is_root(index)
    };
    if names.roots.len() > MAX_ROOTS || !arguments.iter().enumerate().all(is_fixed) {
        return Unknown::Anything;
    }
    Unknown::Listed(Rc::new(Listing {
        roots: words_of(arguments, names.roots.iter()),
        traversal: names.traversal.clone(),
        only_files: names.only_files,
        at: at.clone(),
    }))
}
