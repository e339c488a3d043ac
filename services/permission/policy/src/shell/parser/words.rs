//! Reads one word: its quoting, its variables, and every substitution within it at any depth.

use std::collections::BTreeMap;

use super::Source;
use crate::shell::syntax::{Assignment, Node, Origin, Piece, Span, Word};
use crate::shell::{escapes, with_stack};
use crate::{LimitError, MAX_NESTING};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    Word,
    Heredoc,
    /// Patterns and the inside of `${…}`. Whether single quotes protect a substitution there
    /// depends on much else, so they are taken not to.
    Loose,
    /// The same, and a bare name is a variable.
    Arithmetic,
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
        Context::Loose | Context::Arithmetic => {
            scanner.inner(context, None).map(|()| scanner.computed("…", false, Origin::Other))
        }
    };
    let mut word = scanner.word;
    match scanned {
        Err(Stop::Limit(limit)) => return Err(limit),
        Err(Stop::Unreadable) => {
            word.pieces.push(Piece::UNKNOWN);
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
                Some('`') => self.backticks(false, false)?,
                Some('<' | '>') if self.eat("(") => self.process(start)?,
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
                Some('`') => self.backticks(closes, true)?,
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
    fn loose(&mut self, context: Context, brackets: Option<(char, char)>) -> Scanned {
        let (mut open, mut in_quotes) = (0_usize, false);
        loop {
            let start = self.offset();
            let name = self.take_while(is_name_character);
            if !name.is_empty() {
                if context == Context::Arithmetic
                    && !name.starts_with(|it: char| it.is_ascii_digit())
                {
                    self.variable(name, true, None);
                }
                continue;
            }
            let Some(next) = self.next() else {
                return brackets.map_or(Ok(()), |_| Err(Stop::Unreadable));
            };
            match (next, brackets.filter(|_| !in_quotes)) {
                // Quoting can hide a name from this reading and not from the evaluation.
                ('\\', _) if context == Context::Arithmetic => {
                    self.word.pieces.push(Piece::UNKNOWN);
                    self.next();
                }
                ('\\', _) => drop(self.next()),
                ('\'', _) => in_quotes = !in_quotes && self.rest.contains('\''),
                ('"', _) if !in_quotes => self.quoted(true)?,
                ('$', _) => self.dollar(true)?,
                ('`', _) => self.backticks(false, true)?,
                ('<' | '>', _)
                    if brackets.is_none_or(|(opener, _)| opener == '{') && self.eat("(") =>
                {
                    self.process(start)?
                }
                (_, Some((_, closer))) if next == closer && open == 0 => return Ok(()),
                (_, Some((_, closer))) if next == closer => open -= 1,
                // A plain brace does not nest within `${…}`.
                (_, Some((opener, _))) if next == opener && opener != '{' => open += 1,
                _ => {}
            }
        }
    }

    /// Scans text whose value is not followed, as an effect of the word.
    fn inner(&mut self, context: Context, brackets: Option<(char, char)>) -> Scanned {
        if self.depth >= MAX_NESTING {
            return Err(Stop::Limit(LimitError::NESTING));
        }
        let fresh = Word { span: self.word.span.clone(), ..Word::default() };
        let outer = std::mem::replace(&mut self.word, fresh);
        self.depth += 1;
        let scanned = with_stack(|| self.loose(context, brackets));
        self.depth -= 1;
        let word = std::mem::replace(&mut self.word, outer);
        self.word.effects.push(match context {
            Context::Arithmetic => Node::Arithmetic(word),
            _ => Node::Expanded(word),
        });
        scanned
    }

    fn computed(&mut self, shown: &'static str, quoted: bool, origin: Origin) {
        self.word.pieces.push(Piece::Computed { shown, quoted, origin });
    }

    fn arithmetic(&mut self, brackets: (char, char), quoted: bool) -> Scanned {
        self.inner(Context::Arithmetic, Some(brackets))?;
        self.computed("$((…))", quoted, Origin::Number);
        Ok(())
    }

    fn dollar(&mut self, quoted: bool) -> Scanned {
        let start = self.offset() - 1;
        while self.eat("\\\n") {}
        if self.eat("((") {
            // Without a second closer it was a substitution that starts with a subshell.
            self.arithmetic(('(', ')'), quoted)?;
            return if self.eat(")") { Ok(()) } else { Err(Stop::Unreadable) };
        } else if self.eat("(pwd)") {
            let span = self.source.locate(start..self.offset());
            self.word.effects.push(Node::Simple {
                assignments: Vec::new(),
                words: vec![Word::quoted("pwd", span)],
            });
            self.variable("PWD", quoted, None);
        } else if self.eat("(") {
            self.substitution(start)?;
            self.output(quoted);
        } else if self.eat("[") {
            self.arithmetic(('[', ']'), quoted)?;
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
        let is_indirect = self.eat("!");
        let is_length = !is_indirect && self.eat("#");
        let prefixed = is_indirect || is_length;
        let name = match self.take_while(is_name_character) {
            "" if self.rest.starts_with(['@', '*']) => self.take(1)?,
            name => name,
        };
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
        let span = self.word.span.clone();
        let is_whole_array = self.eat("[@]") || self.eat("[*]");
        if !is_whole_array && self.eat("[") {
            self.inner(Context::Arithmetic, Some(('[', ']')))?;
        }
        let operator = self.rest.strip_prefix(':').unwrap_or(self.rest);
        let variable = Piece::Variable { name: name.to_owned(), quoted, default: None };
        self.word.effects.push(match is_length || operator.starts_with('+') {
            true => Node::Measured(name.to_owned(), span.clone()),
            false => Node::Expanded(Word {
                pieces: vec![variable],
                effects: Vec::new(),
                span: span.clone(),
            }),
        });
        if is_indirect && !(is_whole_array && self.rest.starts_with('}')) {
            self.word.effects.push(Node::Indirect(span.clone()));
        }
        if operator.starts_with('=') {
            let values = vec![Word::unknown(span.clone())];
            let assignments =
                vec![Assignment { name: name.to_owned(), values, keeps_value: true, span }];
            let assignment = Node::Simple { assignments, words: Vec::new() };
            self.word.effects.push(Node::Subshell(Box::new(assignment)));
        }
        let is_offset = self.rest.starts_with(':') && !operator.starts_with(['-', '=', '?', '+']);
        self.inner(if is_offset { Context::Arithmetic } else { Context::Loose }, Some(('{', '}')))?;
        self.computed("${…}", quoted, if is_length { Origin::Number } else { Origin::Other });
        // `@P` runs the substitutions that a value holds.
        let body = before.get(..before.len() - self.rest.len()).unwrap_or_default();
        if body.ends_with("@P}") { Err(Stop::Unreadable) } else { Ok(()) }
    }

    /// Stands for the output of the script that was scanned last.
    fn output(&mut self, quoted: bool) {
        self.computed("$(…)", quoted, Origin::Output(self.word.effects.len().saturating_sub(1)));
    }

    fn process(&mut self, start: usize) -> Scanned {
        self.substitution(start)?;
        self.computed("<(…)", true, Origin::Pipe);
        Ok(())
    }

    /// After the opening parenthesis of a substitution that began at `start`.
    fn substitution(&mut self, start: usize) -> Scanned {
        let from = self.offset();
        let parsed_length = self.ends.get(&start).and_then(|end| end.checked_sub(from + 1));
        let closed = |length: &usize| self.rest.as_bytes().get(*length) == Some(&b')');
        let length = parsed_length
            .filter(closed)
            .or_else(|| plain_body_length(self.rest))
            .ok_or(Stop::Unreadable)?;
        let text = self.take(length)?;
        self.next();
        self.script(text, from..from + length, true)
    }

    fn backticks(&mut self, in_double_quotes: bool, quoted: bool) -> Scanned {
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
        self.script(&text, range.clone(), text.len() == range.len())?;
        self.output(quoted);
        Ok(())
    }

    fn script(&mut self, text: &str, range: Span, verbatim: bool) -> Scanned {
        let source = Source {
            text,
            span: self.source.locate(range),
            verbatim: verbatim && self.source.verbatim,
            depth: self.depth + 1,
            budget: self.source.budget,
        };
        self.word
            .effects
            .push(Node::Subshell(Box::new(super::parse(&source).map_err(Stop::Limit)?)));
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
