//! Conditionals, loops and groups.

use shuck_ast as ast;

use super::{Lowered, Lowering};
use crate::shell::syntax::{Assignment, Node, Word};

impl Lowering<'_> {
    pub(super) fn compound(&self, compound: &ast::CompoundCommand) -> Lowered {
        use ast::CompoundCommand as Kind;
        let repeat = |nodes| Node::Loop { variable: None, body: Box::new(Node::Sequence(nodes)) };
        let each = |name: &str, words: &[ast::Word], body, span| {
            let values = match words {
                // It goes through the positional parameters.
                [] => vec![Word::unknown(self.span(span))],
                _ => words.iter().map(|word| self.word(word)).collect::<Lowered<_>>()?,
            };
            let variable = Some(Assignment {
                name: name.to_owned(),
                values,
                keeps_value: false,
                span: self.span(span),
            });
            Ok(Node::Loop { variable, body: Box::new(self.sequence(body)?) })
        };
        Ok(match compound {
            Kind::If(it) => {
                let others = it.elif_branches.iter().map(|(condition, branch)| (condition, branch));
                let branches = [(&it.condition, &it.then_branch)].into_iter().chain(others).map(
                    |(condition, branch)| Ok((self.sequence(condition)?, self.sequence(branch)?)),
                );
                let otherwise = it
                    .else_branch
                    .as_ref()
                    .map_or(Ok(Node::Sequence(Vec::new())), |body| self.sequence(body))?;
                Node::If(branches.collect::<Lowered<_>>()?, Box::new(otherwise))
            }
            Kind::For(it) => {
                let name = it
                    .targets
                    .first()
                    .and_then(|target| target.name.as_ref())
                    .map_or("", |name| name.as_str());
                each(name, it.words.as_deref().unwrap_or_default(), &it.body, it.span)?
            }
            Kind::Select(it) => each(it.variable.as_str(), &it.words, &it.body, it.span)?,
            Kind::ArithmeticFor(it) => {
                let header = self.arithmetic(it.left_paren_span.merge(it.right_paren_span))?;
                repeat(vec![Node::Expanded(header), self.sequence(&it.body)?])
            }
            Kind::While(it) => {
                repeat(vec![self.sequence(&it.condition)?, self.sequence(&it.body)?])
            }
            Kind::Until(it) => {
                repeat(vec![self.sequence(&it.condition)?, self.sequence(&it.body)?])
            }
            Kind::Case(it) => {
                let mut arms = vec![Node::Expanded(self.word(&it.word)?)];
                for item in &it.cases {
                    for pattern in &item.patterns {
                        arms.push(Node::Expanded(self.loose(pattern.span)?));
                    }
                    arms.push(self.sequence(&item.body)?);
                }
                Node::Choice(arms)
            }
            Kind::Subshell(body) => Node::Subshell(Box::new(self.sequence(body)?)),
            Kind::BraceGroup(body) => self.sequence(body)?,
            Kind::Arithmetic(it) => Node::Expanded(self.arithmetic(it.span)?),
            Kind::Time(it) => {
                let timed = it
                    .command
                    .as_ref()
                    .map_or(Ok(Node::Sequence(Vec::new())), |body| self.statement(body))?;
                Node::Timed(Box::new(timed), self.span(it.span))
            }
            Kind::Conditional(it) => self.conditional(it)?,
            Kind::Coproc(it) => Node::Subshell(Box::new(self.statement(&it.body)?)),
            // zsh's own syntax.
            Kind::Repeat(_) | Kind::Foreach(_) | Kind::Always(_) => {
                Node::Unreadable(self.source.span.clone())
            }
        })
    }

    /// `[[ … ]]`, as a command of that name.
    fn conditional(&self, command: &ast::ConditionalCommand) -> Lowered {
        use ast::ConditionalExpr as Expr;
        let span = self.span(command.span);
        let symbol = |text| Word::quoted(text, span.clone());
        let (mut words, mut pending) = (vec![symbol("[[")], vec![Ok(&command.expression)]);
        while let Some(next) = pending.pop() {
            match next {
                Err(operator) => words.push(symbol(operator)),
                Ok(Expr::Binary(it)) => {
                    pending.extend([Ok(&*it.right), Err(it.op.as_str()), Ok(&*it.left)])
                }
                Ok(Expr::Unary(it)) => pending.extend([Ok(&*it.expr), Err(it.op.as_str())]),
                Ok(Expr::Parenthesized(it)) => pending.extend([Err(")"), Ok(&*it.expr), Err("(")]),
                Ok(Expr::Word(word)) => words.push(self.word(word)?),
                Ok(other) => words.push(self.loose(other.span())?),
            }
        }
        words.push(symbol("]]"));
        Ok(Node::Simple { assignments: Vec::new(), words })
    }
}
