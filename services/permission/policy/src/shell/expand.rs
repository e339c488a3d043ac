//! Turns a word into the arguments that a program would get, as far as they can be known.

use super::syntax::{Origin, Piece, Span};
use super::value::{Argument, Unknown};
use super::variables::Variables;
use crate::paths;

impl Argument {
    fn push_literal(&mut self, text: &str) {
        self.text.push_str(text);
        if let Some(glob) = &mut self.glob {
            paths::push_glob_literal(glob, text);
        }
    }

    fn push_unknown(&mut self, shown: &str, unknown: &Unknown, quoted: bool) {
        self.unknown_at.get_or_insert(self.text.len());
        self.unknown = self.unknown.or(unknown);
        self.splits |= !quoted && *unknown != Unknown::Covered;
        self.push_literal(shown);
    }

    fn push_glob(&mut self, text: &str, pattern: &str) {
        let glob = self.glob.get_or_insert_with(|| {
            let mut glob = String::new();
            paths::push_glob_literal(&mut glob, &self.text);
            glob
        });
        // `**` is special only as a whole component, which `push_bare` gives at once.
        if !(pattern == "*" && glob.ends_with('*')) {
            glob.push_str(pattern);
        }
        self.text.push_str(text);
    }

    /// `more` says that the word goes on, so a bracket may close in a later piece.
    fn push_bare(&mut self, mut text: &str, more: bool) {
        let has_closer = text.contains(']');
        while let Some((plain, rest)) =
            text.find(['*', '?', '[']).and_then(|at| text.split_at_checked(at))
        {
            self.push_literal(plain);
            let at_component = self.text.is_empty() || self.text.ends_with('/');
            let (length, pattern) = if at_component && rest.starts_with("**/") {
                (3, Some("**/".to_owned()))
            } else if rest.starts_with('[') {
                bracket(rest)
                    .filter(|_| has_closer)
                    .map_or((1, more.then(|| "*".to_owned())), |(length, class)| {
                        (length, Some(class))
                    })
            } else {
                (1, rest.get(..1).map(str::to_owned))
            };
            let (typed, after) = rest.split_at_checked(length).unwrap_or((rest, ""));
            match pattern {
                Some(pattern) => self.push_glob(typed, &pattern),
                None => self.push_literal(typed),
            }
            text = after;
        }
        self.push_literal(text);
    }
}

/// A bracket expression's length, and its translation. One with named classes becomes `?`.
fn bracket(text: &str) -> Option<(usize, String)> {
    const MAX_LENGTH: usize = 128;
    let negated = text.starts_with("[!") || text.starts_with("[^");
    let start = 1 + usize::from(negated);
    let mut in_class = false;
    for (at, pair) in text.as_bytes().windows(2).enumerate().take(MAX_LENGTH).skip(start - 1) {
        match pair {
            [b'[', b':'] if at > 0 => in_class = true,
            [_, b']'] if in_class => in_class = false,
            [_, b']'] if at >= start => {
                let members = text.get(start..=at).filter(|members| !members.contains('/'))?;
                let class = if members.contains("[:") {
                    "?".to_owned()
                } else {
                    format!("[{}{members}]", if negated { "!" } else { "" })
                };
                return Some((at + 2, class));
            }
            _ => {}
        }
    }
    None
}

/// What is known of the shell at this point.
pub(super) struct Environment<'a> {
    pub home: &'a str,
    pub directory: &'a str,
    /// Values to try for variables.
    pub guesses: &'a [(&'a str, &'a Argument)],
    pub variables: &'a Variables,
    /// What each effect of the word prints.
    pub outputs: &'a [Unknown],
}

impl Environment<'_> {
    fn home(&self) -> &str {
        if self.home.is_empty() { "~" } else { self.home }
    }

    /// Appends the arguments that the pieces give, their braces already expanded.
    pub fn expand(&self, pieces: &[Piece], span: &Span, arguments: &mut Vec<Argument>) {
        let fresh = || Argument { span: span.clone(), ..Argument::default() };
        let mut current = fresh();
        for (position, piece) in pieces.iter().enumerate() {
            let more = position + 1 < pieces.len();
            match piece {
                Piece::Bare(text) => {
                    let may_be_tilde = position == 0 || current.text.ends_with('=');
                    let rest = may_be_tilde.then(|| self.tilde(text, more, &mut current)).flatten();
                    current.push_bare(rest.unwrap_or(text), more);
                }
                Piece::Quoted(text) => current.push_literal(text),
                Piece::Computed { shown, quoted, origin } => {
                    let unknown = match origin {
                        Origin::Output(effect) => {
                            self.outputs.get(*effect).unwrap_or(&Unknown::Anything)
                        }
                        Origin::Number => &Unknown::Number,
                        Origin::Pipe => &Unknown::Covered,
                        Origin::Other => &Unknown::Anything,
                    };
                    current.push_unknown(shown, unknown, *quoted);
                }
                Piece::Variable { name, .. } if name == "HOME" => current.push_literal(self.home()),
                Piece::Variable { name, .. } if name == "PWD" => {
                    current.push_literal(self.directory)
                }
                Piece::Variable { name, quoted, .. } => {
                    match self.guesses.iter().find(|(guessed, _)| guessed == name) {
                        None => {
                            let (shown, unknown) =
                                (format!("${name}"), self.variables.unknown(name));
                            current.push_unknown(&shown, &unknown, *quoted && name != "@");
                        }
                        Some((_, value)) if value.unknown_at.is_some() => {
                            let (known, unknown) = value
                                .text
                                .split_at_checked(value.unknown_at.unwrap_or(0))
                                .unwrap_or_default();
                            // Unquoted, its known start is split and matched against files too.
                            let is_plain =
                                *quoted || !known.contains([' ', '\t', '\n', '*', '?', '[']);
                            let rest = match &value.unknown {
                                Unknown::Covered => Unknown::Covered,
                                _ if !is_plain || unknown.contains(' ') => Unknown::Anything,
                                rest => rest.altered(),
                            };
                            current.push_literal(known);
                            current.push_unknown(unknown, &rest, *quoted);
                        }
                        Some((_, Argument { text, glob: Some(glob), .. }))
                            if *quoted || !text.contains(' ') =>
                        {
                            current.push_glob(text, glob)
                        }
                        Some((_, value)) if *quoted && name != "@" => {
                            current.push_literal(&value.text)
                        }
                        Some((_, value)) => {
                            for (count, field) in value.text.split([' ', '\t', '\n']).enumerate() {
                                if count > 0 && !current.text.is_empty() {
                                    arguments.push(std::mem::replace(&mut current, fresh()));
                                }
                                current.push_bare(field, false);
                            }
                        }
                    }
                }
            }
        }
        current.is_one_value = pieces.len() == 1 && current.unknown_at == Some(0);
        if !current.is_one_value {
            current.unknown = current.unknown.altered();
        }
        // An unquoted word that comes to nothing is no argument at all.
        let is_quoted = |piece: &Piece| {
            matches!(piece, Piece::Quoted(_) | Piece::Variable { quoted: true, .. })
        };
        if !current.text.is_empty() || pieces.iter().any(is_quoted) {
            arguments.push(current);
        }
    }

    /// Expands a leading tilde prefix, and returns what follows it.
    fn tilde<'t>(&self, text: &'t str, more: bool, argument: &mut Argument) -> Option<&'t str> {
        let after = text.strip_prefix('~')?;
        let end = after.find('/').or((!more).then_some(after.len()))?;
        let (user, rest) = after.split_at_checked(end)?;
        match user {
            "" => argument.push_literal(self.home()),
            "+" => argument.push_literal(self.directory),
            "-" => argument.push_unknown("$OLDPWD", &Unknown::Anything, true),
            _ if self.home.is_empty() => return None,
            "root" => argument.push_literal("/root"),
            // Assumes that home directories are siblings, which is enough to know that it is outside.
            _ => argument.push_literal(&paths::normalise(&format!("{}/../{user}", self.home))),
        }
        Some(rest)
    }
}
