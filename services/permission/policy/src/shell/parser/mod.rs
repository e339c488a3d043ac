//! The only module that knows shuck-parser.
//!
//! shuck gives the statements and the bounds of each word. What is inside a word comes from
//! [`super::words`], because shuck reads a substitution that it cannot parse as an empty one.

mod compound;
mod guards;
mod redirects;
mod words;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::rc::Rc;

use shuck_ast as ast;
use shuck_parser::parser::Parser;

use super::syntax::{Assignment, Node, Piece, Redirect, Span, Word};
use super::{Budget, with_stack};
use crate::LimitError;
use guards::{has_too_many_words, is_far_too_deep, is_plain_array, is_unparsable, most_open};
use words::Context;

/// shuck stops itself after using 1.5 MiB of stack.
const PARSER_STACK: usize = 1792 * 1024;

const RESERVED: &[&str] =
    &["!", "{", "if", "then", "else", "elif", "while", "until", "do", "coproc"];

/// Text to parse, and where it stands in the submitted command.
#[derive(Clone)]
pub(super) struct Source<'a> {
    pub text: &'a str,
    pub span: Span,
    /// The text is those very bytes, with no quoting taken off.
    pub verbatim: bool,
    pub depth: usize,
    pub budget: &'a Budget,
}

impl Source<'_> {
    pub fn locate(&self, range: Span) -> Span {
        if self.verbatim {
            // In broken syntax, shuck's bounds can lie past the text or inside a character.
            let at = |offset: usize| self.span.start + self.text.floor_char_boundary(offset);
            at(range.start.min(range.end))..at(range.end)
        } else {
            self.span.clone()
        }
    }
}

pub(super) fn parse(source: &Source) -> Result<Node, LimitError> {
    let unreadable = || Node::Unreadable(source.span.clone());
    if source.depth > crate::MAX_NESTING || is_far_too_deep(source.text) {
        return Err(LimitError::NESTING);
    }
    if !source.budget.spend(source.text.len())
        || is_unparsable(source.text)
        || has_too_many_words(source.text)
    {
        return Ok(unreadable());
    }
    stacker::maybe_grow(PARSER_STACK, 4 * PARSER_STACK, || {
        let text = source.text;
        // shuck's default of a step for each byte runs out on many short commands.
        let steps = (4 * text.len()).clamp(100_000, crate::MAX_COMMAND_BYTES);
        let Ok(parsed) = catch_unwind(|| Parser::with_fuel(text, steps).parse()) else {
            return Ok(unreadable());
        };
        let says = |words| parsed.diagnostics.iter().any(|fault| fault.message.contains(words));
        if says("stack budget exhausted") {
            let is_too_deep = most_open(text) > crate::MAX_NESTING;
            return Err(if is_too_deep { LimitError::NESTING } else { LimitError::PARSER_STACK });
        }
        if says("nesting too deep") {
            return Err(LimitError::NESTING);
        }
        let node =
            Lowering { source, depth: Cell::new(source.depth) }.sequence(&parsed.file.body)?;
        Ok(if parsed.is_ok() { node } else { Node::Sequence(vec![node, unreadable()]) })
    })
}

fn range(span: ast::Span) -> Span {
    span.start.offset()..span.end.offset()
}

/// Where each substitution ends, by where it starts. Only a parser of statements can tell.
fn collect_ends(parts: &[ast::WordPartNode], ends: &mut BTreeMap<usize, usize>) {
    for part in parts {
        match &part.kind {
            ast::WordPart::DoubleQuoted { parts, .. } => collect_ends(parts, ends),
            ast::WordPart::CommandSubstitution { .. }
            | ast::WordPart::ProcessSubstitution { .. } => {
                ends.insert(part.span.start.offset(), part.span.end.offset());
            }
            _ => {}
        }
    }
}

struct Lowering<'a> {
    source: &'a Source<'a>,
    depth: Cell<usize>,
}

type Lowered<T = Node> = Result<T, LimitError>;

impl Lowering<'_> {
    fn span(&self, span: ast::Span) -> Span {
        self.source.locate(range(span))
    }

    fn scan(&self, range: Span, context: Context, ends: &BTreeMap<usize, usize>) -> Lowered<Word> {
        words::scan(
            &Source { depth: self.depth.get(), ..self.source.clone() },
            range,
            context,
            ends,
        )
    }

    fn word_at(&self, range: Span, parts: &[ast::WordPartNode]) -> Lowered<Word> {
        let mut ends = BTreeMap::new();
        collect_ends(parts, &mut ends);
        self.scan(range, Context::Word, &ends)
    }

    fn word(&self, word: &ast::Word) -> Lowered<Word> {
        self.word_at(range(word.span), &word.parts)
    }

    fn joined(&self, pieces: &[&ast::Word]) -> Lowered<Word> {
        let mut ends = BTreeMap::new();
        pieces.iter().for_each(|piece| collect_ends(&piece.parts, &mut ends));
        let whole = pieces.iter().map(|piece| piece.span).reduce(ast::Span::merge);
        self.scan(whole.map(range).unwrap_or_default(), Context::Word, &ends)
    }

    fn loose(&self, span: ast::Span) -> Lowered<Word> {
        self.scan(range(span), Context::Loose, &BTreeMap::new())
    }

    fn arithmetic(&self, span: ast::Span) -> Lowered<Word> {
        self.scan(range(span), Context::Arithmetic, &BTreeMap::new())
    }

    fn sequence(&self, body: &ast::StmtSeq) -> Lowered {
        body.iter()
            .map(|statement| self.statement(statement))
            .collect::<Lowered<_>>()
            .map(Node::Sequence)
    }

    fn statement(&self, statement: &ast::Stmt) -> Lowered {
        let mut node = with_stack(|| self.command(&statement.command))?;
        if !statement.redirects.is_empty() {
            let redirects = statement.redirects.iter().map(|redirect| self.redirect(redirect));
            node = Node::Redirected(Box::new(node), redirects.collect::<Lowered<_>>()?);
        }
        if statement.negated {
            node = Node::Not(Box::new(node));
        }
        if let Some(ast::StmtTerminator::Background(_)) = statement.terminator {
            node = Node::Subshell(Box::new(node));
        }
        Ok(node)
    }

    fn command(&self, command: &ast::Command) -> Lowered {
        use ast::BuiltinCommand::{Break, Continue, Exit, Return};
        let keyword = |name, first: &Option<ast::Word>, rest: &[ast::Word], assignments, span| {
            let arguments = first.iter().chain(rest).map(|word| self.word(word));
            self.simple(
                assignments,
                [Ok(Word::quoted(name, self.span(span)))].into_iter().chain(arguments),
            )
        };
        match command {
            ast::Command::Simple(simple) => {
                let name = Some(&simple.name).filter(|name| !range(name.span).is_empty());
                let words: Vec<_> = name.into_iter().chain(&simple.args).collect();
                // shuck splits a word that starts with a closing brace.
                let touch =
                    |a: &&ast::Word, b: &&ast::Word| range(a.span).end == range(b.span).start;
                let words = words.chunk_by(touch).map(|pieces| self.joined(pieces));
                self.simple(&simple.assignments, words)
            }
            ast::Command::Builtin(Break(it)) => {
                keyword("break", &it.depth, &it.extra_args, &it.assignments, it.span)
            }
            ast::Command::Builtin(Continue(it)) => {
                keyword("continue", &it.depth, &it.extra_args, &it.assignments, it.span)
            }
            ast::Command::Builtin(Return(it)) => {
                keyword("return", &it.code, &it.extra_args, &it.assignments, it.span)
            }
            ast::Command::Builtin(Exit(it)) => {
                keyword("exit", &it.code, &it.extra_args, &it.assignments, it.span)
            }
            ast::Command::Decl(clause) => {
                let name = Word::quoted(clause.variant.as_str(), self.span(clause.variant_span));
                let operands = clause.operands.iter().map(|operand| self.declared(operand));
                self.simple(&clause.assignments, [Ok(name)].into_iter().chain(operands))
            }
            ast::Command::Binary(binary) => self.binary(binary),
            ast::Command::Compound(compound) => {
                self.depth.set(self.depth.get() + 1);
                let node = self.compound(compound);
                self.depth.set(self.depth.get() - 1);
                node
            }
            ast::Command::Function(function) => {
                let name = function.static_names().next().map(|name| name.as_str().to_owned());
                Ok(Node::Function {
                    name: name.unwrap_or_default(),
                    body: Rc::new(self.statement(&function.body)?),
                })
            }
            ast::Command::AnonymousFunction(function) => {
                Ok(Node::Unreadable(self.span(function.span)))
            }
        }
    }

    fn simple(
        &self,
        assignments: &[ast::Assignment],
        words: impl Iterator<Item = Lowered<Word>>,
    ) -> Lowered {
        let assignments: Vec<_> =
            assignments.iter().map(|it| self.assignment(it)).collect::<Lowered<_>>()?;
        let words: Vec<_> = words.collect::<Lowered<_>>()?;
        // shuck takes the second `!` of `! ! command` for the command's name.
        if let Some(name) = words.first()
            && matches!(name.pieces.as_slice(), [Piece::Bare(text)] if RESERVED.contains(&text.as_str()))
        {
            let unreadable = Node::Unreadable(name.span.clone());
            let words = words.into_iter().skip(1).collect();
            return Ok(Node::Sequence(vec![unreadable, Node::Simple { assignments, words }]));
        }
        Ok(Node::Simple { assignments, words })
    }

    fn assignment(&self, assignment: &ast::Assignment) -> Lowered<Assignment> {
        let whole = range(assignment.span);
        let equals = self.source.text.get(whole.clone()).and_then(|text| text.find('='));
        let values = match (&assignment.value, equals) {
            (ast::AssignmentValue::Scalar(value), Some(at))
                if assignment.target.subscript.is_none() =>
            {
                let mut word = self.word_at(whole.start + at + 1..whole.end, &value.parts)?;
                // An assignment's value is not split into words.
                for piece in &mut word.pieces {
                    if let Piece::Variable { quoted, .. } = piece {
                        *quoted = true;
                    }
                }
                word
            }
            _ => {
                let has_subscript =
                    self.source.text.get(whole.clone()).is_some_and(|it| it.contains('['));
                let mut word = match has_subscript {
                    true => self.arithmetic(assignment.span)?,
                    false => self.loose(assignment.span)?,
                };
                if !self.source.text.get(whole).is_some_and(is_plain_array) {
                    word.effects.push(Node::Unreadable(self.source.span.clone()));
                }
                word
            }
        };
        // What it was before is followed by this.
        let appended = assignment.append.then(|| Word::unknown(self.span(assignment.span)));
        Ok(Assignment {
            name: assignment.target.name.as_str().to_owned(),
            values: [values].into_iter().chain(appended).collect(),
            keeps_value: assignment.append || assignment.target.subscript.is_some(),
            span: self.span(assignment.span),
        })
    }

    fn declared(&self, operand: &ast::DeclOperand) -> Lowered<Word> {
        match operand {
            ast::DeclOperand::Flag(word) | ast::DeclOperand::Dynamic(word) => self.word(word),
            ast::DeclOperand::Name(name) => self.word_at(range(name.span), &[]),
            ast::DeclOperand::Assignment(assignment) => {
                let Assignment { name, values, span, .. } = self.assignment(assignment)?;
                let mut word = values.into_iter().next().unwrap_or_default();
                word.pieces.extend(assignment.append.then_some(Piece::UNKNOWN));
                word.pieces.insert(0, Piece::Bare(name + "="));
                Ok(Word { span, ..word })
            }
        }
    }

    /// Chains nest to the left, a level for each link, so they are flattened without recursion.
    fn binary(&self, binary: &ast::BinaryCommand) -> Lowered {
        let is_pipe = |op| matches!(op, ast::BinaryOp::Pipe | ast::BinaryOp::PipeAll);
        let (mut link, mut rest, mut mixes_errors) = (binary, Vec::new(), false);
        let first = loop {
            rest.push((link.op == ast::BinaryOp::And, self.statement(&link.right)?));
            // `|&` also passes error messages on, so its left side prints more than it seems to.
            mixes_errors |= link.op == ast::BinaryOp::PipeAll;
            match &link.left.command {
                ast::Command::Binary(left)
                    if is_pipe(left.op) == is_pipe(binary.op)
                        && !link.left.negated
                        && link.left.redirects.is_empty() =>
                {
                    link = left
                }
                _ => break self.statement(&link.left)?,
            }
        };
        rest.reverse();
        Ok(if is_pipe(binary.op) {
            let stages = [first].into_iter().chain(rest.into_iter().map(|(_, node)| node));
            let errors = || vec![Redirect::Duplicate(Word::quoted("1", 0..0))];
            let stage =
                |node| if mixes_errors { Node::Redirected(Box::new(node), errors()) } else { node };
            Node::Pipeline(stages.map(stage).collect())
        } else {
            Node::Chain(Box::new(first), rest)
        })
    }
}
