//! Reads one word: its quoting, its variables, and every substitution within it at any depth.

use std::collections::BTreeMap;

use super::parser::{self, Source};
use super::syntax::{Node, Piece, Span, Word};
use super::{escapes, with_stack};
use crate::{LimitError, MAX_NESTING};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    Word,
    Heredoc,
    /// Arithmetic, patterns and the inside of `${…}`. Whether single quotes protect a
    /// substitution there depends on much else, so they are taken not to.
    Loose,
}

enum Stop {
    Unreadable,
    Limit(LimitError),
}

type Scanned = Result<(), Stop>;

struct Scanner<'a> {
    source: &'a Source<'a>,
    ends: &'a BTreeMap<usize, usize>,
    rest: &'a str,
    /// Where `rest` ends in the source.
    end: usize,
    depth: usize,
    word: Word,
}

pub(super) fn scan(
    source: &Source,
    range: Span,
    context: Context,
    ends: &BTreeMap<usize, usize>,
) -> Result<Word, LimitError> {
    let word = Word { span: source.locate(range.clone()), ..Word::default() };
    let text = source.text.get(range.clone());
    let mut scanner = Scanner {
        source,
        ends,
        rest: text.unwrap_or_default(),
        end: range.end,
        depth: source.depth,
        word,
    };
    let scanned = match context {
        _ if text.is_none() => Err(Stop::Unreadable),
        Context::Word => scanner.word(),
        Context::Heredoc => scanner.quoted(false),
        Context::Loose => scanner.opaque("…", |scanner| scanner.loose(None)),
    };
    let mut word = scanner.word;
    match scanned {
        Err(Stop::Limit(limit)) => return Err(limit),
        Err(Stop::Unreadable) => {
            word.pieces.push(Piece::Computed("$…"));
            word.effects.push(Node::Unreadable(word.span.clone()));
        }
        Ok(()) => {}
    }
    Ok(word)
}

impl<'a> Scanner<'a> {
    fn offset(&self) -> usize {
        self.end - self.rest.len()
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> Result<&'a str, Stop> {
        let (taken, rest) = self.rest.split_at_checked(length).ok_or(Stop::Unreadable)?;
        self.rest = rest;
        Ok(taken)
    }

    fn take_while(&mut self, keeps: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.find(|next| !keeps(next)).unwrap_or(self.rest.len());
        self.take(length).unwrap_or_default()
    }

    fn push(&mut self, text: &str, quoted: bool) {
        match self.word.pieces.last_mut() {
            Some(Piece::Quoted(last)) if quoted => last.push_str(text),
            Some(Piece::Bare(last)) if !quoted => last.push_str(text),
            _ if quoted => self.word.pieces.push(Piece::Quoted(text.to_owned())),
            _ if text.is_empty() => {}
            _ => self.word.pieces.push(Piece::Bare(text.to_owned())),
        }
    }

    fn word(&mut self) -> Scanned {
        loop {
            let plain = self.take_while(|next| {
                !matches!(
                    next,
                    '\\' | '\''
                        | '"'
                        | '$'
                        | '`'
                        | '<'
                        | '>'
                        | '('
                        | ')'
                        | ';'
                        | '&'
                        | '|'
                        | ' '
                        | '\t'
                        | '\n'
                )
            });
            self.push(plain, false);
            let start = self.offset();
            match self.next() {
                None => return Ok(()),
                Some('\\') => match self.next() {
                    Some('\n') => {}
                    escaped => self.push(escaped.unwrap_or('\\').encode_utf8(&mut [0; 4]), true),
                },
                Some('\'') => {
                    let text = self.take_while(|next| next != '\'');
                    self.push(text, true);
                    self.next().ok_or(Stop::Unreadable)?;
                }
                Some('"') => self.quoted(true)?,
                Some('$') if self.eat("'") => {
                    let (text, rest) = escapes::ansi_c(self.rest).ok_or(Stop::Unreadable)?;
                    self.rest = rest;
                    self.push(&text, true);
                }
                Some('$') if self.eat("\"") => self.quoted(true)?,
                Some('$') => self.dollar(false)?,
                Some('`') => self.backticks(false)?,
                Some('<' | '>') if self.eat("(") => self.substitution(start, "<(…)")?,
                // An extended glob, or a word that is not where the parser said.
                Some(_) => return Err(Stop::Unreadable),
            }
        }
    }

    /// The inside of double quotes, or a here-document, which no quote closes.
    fn quoted(&mut self, closes: bool) -> Scanned {
        loop {
            let plain = self
                .take_while(|next| !(matches!(next, '\\' | '$' | '`') || closes && next == '"'));
            if !plain.is_empty() || self.word.pieces.is_empty() && self.rest.starts_with('"') {
                self.push(plain, true);
            }
            match self.next() {
                None if closes => return Err(Stop::Unreadable),
                None | Some('"') => return Ok(()),
                Some('$') => self.dollar(true)?,
                Some('`') => self.backticks(closes)?,
                Some(_) if self.eat("\n") => {}
                Some(_) => {
                    let escapes = self.rest.starts_with(['$', '`', '\\'])
                        || (closes && self.rest.starts_with('"'));
                    let text = if escapes { self.take(1)? } else { "\\" };
                    self.push(text, true);
                }
            }
        }
    }

    /// Up to the closer of `brackets`, or to the end.
    fn loose(&mut self, brackets: Option<(char, char)>) -> Scanned {
        let (mut open, mut in_quotes) = (0_usize, false);
        loop {
            let start = self.offset();
            let Some(next) = self.next() else {
                return brackets.map_or(Ok(()), |_| Err(Stop::Unreadable));
            };
            match (next, brackets.filter(|_| !in_quotes)) {
                ('\\', _) => drop(self.next()),
                ('\'', _) => in_quotes = !in_quotes && self.rest.contains('\''),
                ('"', _) if !in_quotes => self.quoted(true)?,
                ('$', _) => self.dollar(true)?,
                ('`', _) => self.backticks(false)?,
                ('<' | '>', _)
                    if brackets.is_none_or(|(opener, _)| opener == '{') && self.eat("(") =>
                {
                    self.substitution(start, "<(…)")?
                }
                (_, Some((_, closer))) if next == closer && open == 0 => return Ok(()),
                (_, Some((_, closer))) if next == closer => open -= 1,
                // A plain brace does not nest within `${…}`.
                (_, Some((opener, _))) if next == opener && opener != '{' => open += 1,
                _ => {}
            }
        }
    }

    /// Scans something whose value is unknown, keeping what it runs and the variables it names.
    fn opaque(&mut self, shown: &'static str, scan: impl FnOnce(&mut Self) -> Scanned) -> Scanned {
        if self.depth >= MAX_NESTING {
            return Err(Stop::Limit(LimitError::NESTING));
        }
        let outer = std::mem::take(&mut self.word.pieces);
        self.depth += 1;
        let scanned = with_stack(|| scan(self));
        self.depth -= 1;
        let mut pieces = std::mem::replace(&mut self.word.pieces, outer);
        pieces.retain(|piece| matches!(piece, Piece::Variable { .. }));
        if !pieces.is_empty() {
            self.word.effects.push(Node::Expanded(Word {
                pieces,
                effects: Vec::new(),
                span: self.word.span.clone(),
            }));
        }
        self.word.pieces.push(Piece::Computed(shown));
        scanned
    }

    fn dollar(&mut self, quoted: bool) -> Scanned {
        let start = self.offset() - 1;
        while self.eat("\\\n") {}
        if self.eat("((") {
            // Without a second closer it was a substitution that starts with a subshell.
            self.opaque("$((…))", |scanner| scanner.loose(Some(('(', ')'))))?;
            return if self.eat(")") { Ok(()) } else { Err(Stop::Unreadable) };
        } else if self.eat("(pwd)") {
            let span = self.source.locate(start..self.offset());
            self.word.effects.push(Node::Simple {
                assignments: Vec::new(),
                words: vec![Word::quoted("pwd", span)],
            });
            self.variable("PWD", quoted, None);
        } else if self.eat("(") {
            self.substitution(start, "$(…)")?;
        } else if self.eat("[") {
            self.opaque("$((…))", |scanner| scanner.loose(Some(('[', ']'))))?;
        } else if self.eat("{") {
            self.parameter(quoted)?;
        } else if self
            .rest
            .starts_with(|first: char| first.is_ascii_digit() || "@*#?-$!".contains(first))
        {
            let name = self.take(1)?;
            self.variable(name, quoted, None);
        } else {
            match self.take_while(is_name_character) {
                "" => self.push("$", true),
                name => self.variable(name, quoted, None),
            }
        }
        Ok(())
    }

    fn variable(&mut self, name: &str, quoted: bool, default: Option<String>) {
        self.word.pieces.push(Piece::Variable { name: name.to_owned(), quoted, default });
    }

    fn parameter(&mut self, quoted: bool) -> Scanned {
        // `${ command; }` runs it, and zsh's `${(e)x}` evaluates a value.
        if self.rest.starts_with([' ', '\t', '\n', '|', '(']) {
            return Err(Stop::Unreadable);
        }
        let prefixed = self.eat("!") || self.eat("#");
        let name = self.take_while(is_name_character);
        let before = self.rest;
        if !prefixed && !name.is_empty() {
            let has_default = [":-", "-", ":?"].iter().any(|operator| self.eat(operator));
            let default = self.take_while(|next| has_default && !"}$`'\"\\<>".contains(next));
            if self.eat("}") {
                self.variable(name, quoted, has_default.then(|| default.to_owned()));
                return Ok(());
            }
            self.rest = before;
        }
        self.opaque("${…}", |scanner| {
            scanner.variable(name, quoted, None);
            scanner.loose(Some(('{', '}')))
        })?;
        // `@P` runs the substitutions that a value holds.
        let body = before.get(..before.len() - self.rest.len()).unwrap_or_default();
        if body.ends_with("@P}") { Err(Stop::Unreadable) } else { Ok(()) }
    }

    /// After the opening parenthesis of a substitution that began at `start`.
    fn substitution(&mut self, start: usize, shown: &'static str) -> Scanned {
        let from = self.offset();
        let parsed_length = self.ends.get(&start).and_then(|end| end.checked_sub(from + 1));
        let closed = |length: &usize| self.rest.as_bytes().get(*length) == Some(&b')');
        let length = parsed_length
            .filter(closed)
            .or_else(|| plain_body_length(self.rest))
            .ok_or(Stop::Unreadable)?;
        let text = self.take(length)?;
        self.next();
        self.script(text, from..from + length, true, shown)
    }

    fn backticks(&mut self, in_double_quotes: bool) -> Scanned {
        let (from, mut text) = (self.offset(), String::new());
        loop {
            match self.next().ok_or(Stop::Unreadable)? {
                '`' => break,
                '\\' if self.eat("\n") => {}
                '\\' if self.rest.starts_with(['$', '`', '\\'])
                    || (in_double_quotes && self.rest.starts_with('"')) =>
                {
                    text.extend(self.next())
                }
                other => text.push(other),
            }
        }
        let range = from..self.offset() - 1;
        self.script(&text, range.clone(), text.len() == range.len(), "$(…)")
    }

    fn script(&mut self, text: &str, range: Span, verbatim: bool, shown: &'static str) -> Scanned {
        let source = Source {
            text,
            span: self.source.locate(range),
            verbatim: verbatim && self.source.verbatim,
            depth: self.depth + 1,
            budget: self.source.budget,
        };
        self.word
            .effects
            .push(Node::Subshell(Box::new(parser::parse(&source).map_err(Stop::Limit)?)));
        self.word.pieces.push(Piece::Computed(shown));
        Ok(())
    }
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The length of a substitution's body, if counting parentheses is sure to find it.
fn plain_body_length(text: &str) -> Option<usize> {
    let (mut open, mut quote, mut escaped) = (0_usize, None, false);
    for (at, next) in text.char_indices() {
        match (next, quote) {
            _ if escaped => escaped = false,
            (_, Some(closer)) if next == closer => quote = None,
            (_, Some('\'')) => {}
            ('\\', _) => escaped = true,
            (_, Some(_)) => {}
            ('\'' | '"' | '`', _) => quote = Some(next),
            ('(', _) => open += 1,
            (')', _) if open > 0 => open -= 1,
            (')', _) => {
                let body = text.get(..at)?;
                return (!["#", "<<", "case", "$'"].iter().any(|hazard| body.contains(hazard)))
                    .then_some(at);
            }
            _ => {}
        }
    }
    None
}
