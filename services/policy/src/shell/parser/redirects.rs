//! Redirects, and the here-documents that shuck does not read as bash does.

use std::collections::HashMap;

use shuck_ast as ast;

use super::{Lowered, Lowering, Source, range};
use crate::shell::syntax::{Node, Redirect, Word};
use crate::shell::words::{self, Context};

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
        // shuck loses the body of a second one on the same line.
        // It also takes a delimiter that is continued on the next line for a quoted one.
        let continued =
            self.source.text.get(range(delimiter.span)).is_none_or(|raw| raw.contains('\n'));
        let mut misread = continued || self.opened_again(heredoc);
        let mut word = if !delimiter.expands_body {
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
            words::scan(&source, 0..joined.len(), Context::Heredoc, &HashMap::new())?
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

    /// Whether another here-document is opened between this one's delimiter and its body.
    fn opened_again(&self, heredoc: &ast::Heredoc) -> bool {
        let between = heredoc.delimiter.span.end.offset()..heredoc.body.span.start.offset();
        self.source.text.get(between).is_none_or(|between| between.contains("<<"))
    }
}
