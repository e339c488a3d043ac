//! Redirects, and the here-documents that shuck does not read as bash does.

use std::collections::BTreeMap;

use shuck_ast as ast;

use super::words::{self, Context};
use super::{Lowered, Lowering, Source, range};
use crate::shell::syntax::{Node, Redirect, Word};

impl Lowering<'_> {
    pub(super) fn redirect(&self, redirect: &ast::Redirect) -> Lowered<Redirect> {
        use ast::RedirectKind as Kind;
        let target = match &redirect.target {
            ast::RedirectTarget::Word(word) => self.word(word)?,
            ast::RedirectTarget::Heredoc(heredoc) => {
                return self.heredoc(heredoc).map(Redirect::Input);
            }
        };
        Ok(match redirect.kind {
            Kind::Output | Kind::Clobber | Kind::Append | Kind::OutputBoth => {
                Redirect::File { target, reads: false, writes: true }
            }
            Kind::Input => Redirect::File { target, reads: true, writes: false },
            Kind::ReadWrite => Redirect::File { target, reads: true, writes: true },
            Kind::DupOutput | Kind::DupInput => Redirect::Duplicate(target),
            Kind::HereDoc | Kind::HereDocStrip | Kind::HereString => Redirect::Input(target),
        })
    }

    fn heredoc(&self, heredoc: &ast::Heredoc) -> Lowered<Word> {
        let ast::Heredoc { delimiter, body } = heredoc;
        let text = self.source.text.get(range(body.span)).unwrap_or_default();
        let span = self.span(body.span);
        // shuck takes the second delimiter on a line for a quoted one, and one that is continued.
        let typed = self.source.text.get(range(delimiter.span)).unwrap_or("\n");
        let mut misread = typed.contains('\n') || !self.is_in_place(heredoc);
        let mut word = if typed.contains(['\'', '"', '\\']) {
            Word::quoted(text, span)
        } else if text.contains("\\\n") {
            // bash joins continued lines first, even within quotes, and then looks for the end.
            let joined = text
                .split("\\\\")
                .map(|run| run.replace("\\\n", ""))
                .collect::<Vec<_>>()
                .join("\\\\");
            misread |= !joined.ends_with('\n')
                || joined.lines().any(|line| line.trim_start_matches('\t') == delimiter.cooked);
            let source = Source {
                text: &joined,
                span,
                verbatim: false,
                depth: self.depth.get(),
                budget: self.source.budget,
            };
            words::scan(&source, 0..joined.len(), Context::Heredoc, &BTreeMap::new())?
        } else {
            let substitutions = body.parts.iter().filter(|part| {
                matches!(part.kind, ast::HeredocBodyPart::CommandSubstitution { .. })
            });
            let ends = substitutions
                .map(|part| (part.span.start.offset(), part.span.end.offset()))
                .collect();
            self.scan(range(body.span), Context::Heredoc, &ends)?
        };
        if misread {
            word.effects.push(Node::Unreadable(self.source.span.clone()));
        }
        Ok(word)
    }

    /// Whether the body is whole lines, after the delimiter's and up to one that closes it.
    fn is_in_place(&self, ast::Heredoc { delimiter, body }: &ast::Heredoc) -> bool {
        let (text, body) = (self.source.text, range(body.span));
        let closes = |line: &str| {
            delimiter.cooked
                == if delimiter.strip_tabs { line.trim_start_matches('\t') } else { line }
        };
        let before = text.get(delimiter.span.end.offset()..body.start);
        before.is_some_and(|before| before.ends_with('\n'))
            && text.get(body.clone()).is_some_and(|body| !body.split_terminator('\n').any(closes))
            && text.get(body.end..).is_some_and(|after| after.lines().next().is_none_or(closes))
    }
}
