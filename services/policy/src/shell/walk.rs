//! Follows a script's flow, visiting every command whether or not it would be reached.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::directories::{Directories, Directory, Flow};
use super::expand::Argument;
use super::parser::{self, Source};
use super::syntax::{Node, Span};
use super::{Budget, with_stack};
use crate::analysis::{Analysis, Command, Subject};
use crate::{Action, Cause, LimitError, MAX_NESTING, Policy};

/// No person reviews more, and each path costs a look at the disk.
const MAX_FINDINGS: usize = 20_000;
/// What visiting a node costs, in the budget's bytes.
const NODE_COST: usize = 16;

pub(super) enum Stop {
    Limit(LimitError),
    Exhausted,
}

pub(super) type Walked<T = Flow> = Result<T, Stop>;

pub(super) struct Walker<'a> {
    pub policy: &'a Policy,
    pub analysis: &'a mut Analysis,
    submitted: &'a str,
    budget: &'a Budget,
    depth: usize,
    /// A start in the state directory, until a command that works there has had it judged.
    pub unjudged_start: Option<String>,
    /// Every value that each variable has been seen to take.
    pub variables: BTreeMap<String, Vec<Argument>>,
    /// With each body, whether its definition is sure to have run.
    pub functions: BTreeMap<String, (Rc<Node>, bool)>,
    /// The text that each alias stands for.
    pub aliases: BTreeMap<String, String>,
    /// Everywhere that a `cd` has left.
    pub left: Directories,
    /// Directories that the script has made.
    pub made: BTreeSet<String>,
    /// Whether it may have removed one, so that the disk no longer says if a `cd` works.
    pub removed: bool,
    /// Text that is known to be the current command's input, and the last one's output.
    pub input: Option<Rc<str>>,
    pub output: Option<Rc<str>>,
}

impl<'a> Walker<'a> {
    pub fn new(
        policy: &'a Policy,
        submitted: &'a str,
        start: &str,
        budget: &'a Budget,
        analysis: &'a mut Analysis,
    ) -> Self {
        // Any other start is judged only through the paths that lead from it: the `cd` that went
        // there was judged, and a run that has just been bound still stands where it began.
        let in_state = crate::built_in::is_state(start, &analysis.state_dir);
        Self {
            policy,
            analysis,
            submitted,
            budget,
            depth: 0,
            unjudged_start: in_state.then(|| start.to_owned()),
            variables: BTreeMap::new(),
            functions: BTreeMap::new(),
            aliases: BTreeMap::new(),
            left: Directories::default(),
            made: BTreeSet::new(),
            removed: false,
            input: None,
            output: None,
        }
    }

    pub fn spend(&self, bytes: usize) -> Walked<()> {
        let affordable = self.budget.spend(bytes) && self.analysis.findings.len() < MAX_FINDINGS;
        if affordable { Ok(()) } else { Err(Stop::Exhausted) }
    }

    /// Takes a step into a wrapper, a function or a nested script.
    pub fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Walked<T>) -> Walked<T> {
        if self.depth >= MAX_NESTING {
            return Err(Stop::Limit(LimitError::NESTING));
        }
        self.depth += 1;
        let result = with_stack(|| step(self));
        self.depth -= 1;
        result
    }

    pub fn script(&mut self, text: &str, span: Span, verbatim: bool, at: &Directories) -> Walked {
        let source =
            Source { text, span: span.clone(), verbatim, depth: self.depth, budget: self.budget };
        let script = parser::parse(&source).map_err(Stop::Limit)?;
        let Node::Sequence(statements) = &script else { return self.node(&script, at) };
        if let Some(Node::Unreadable(_)) = statements.last() {
            self.node(&script, at)?;
            return self.salvage(text, &span, at);
        }
        let mut flow = Flow::staying(at);
        for statement in statements {
            flow = self.node(statement, &reachable(flow.either(), at))?;
            if let Node::Function { name, body } = statement {
                self.functions.insert(name.clone(), (body.clone(), true));
            }
        }
        Ok(flow)
    }

    /// Splits text that did not parse as crudely as can be, so that a deny inside still denies.
    fn salvage(&mut self, text: &str, span: &Span, at: &Directories) -> Walked {
        const KEYWORDS: &[&str] =
            &["if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}"];
        for fragment in text.split(['\n', ';', '&', '|', '(', ')', '`']) {
            let words = fragment.split_whitespace().skip_while(|word| KEYWORDS.contains(word));
            let argument = |word: &str| Argument {
                text: word.replace(['"', '\''], ""),
                span: span.clone(),
                ..Argument::default()
            };
            self.invoke(&words.map(argument).collect::<Vec<_>>(), None, true, at)?;
        }
        Ok(Flow::staying(at))
    }

    pub fn node(&mut self, node: &Node, at: &Directories) -> Walked {
        self.spend(NODE_COST)?;
        with_stack(|| self.visit(node, at))
    }

    fn visit(&mut self, node: &Node, at: &Directories) -> Walked {
        let mut flow = Flow::staying(at);
        match node {
            Node::Simple { assignments, words } => flow = self.simple(assignments, words, at)?,
            Node::Sequence(nodes) => {
                for node in nodes {
                    flow = self.node(node, &reachable(flow.either(), at))?;
                }
            }
            Node::Chain(first, rest) => {
                flow = self.node(first, at)?;
                for (on_success, node) in rest {
                    let taken = if *on_success { &mut flow.succeeded } else { &mut flow.failed };
                    let start = reachable(std::mem::take(taken), at);
                    flow = self.node(node, &start)?.or(&flow);
                }
            }
            Node::Pipeline(stages) => {
                let outer = self.input.clone();
                for stage in stages {
                    self.output = None;
                    self.node(stage, at)?;
                    self.input = self.output.take();
                }
                self.input = outer;
            }
            Node::Subshell(body) => drop(self.node(body, at)?),
            Node::Not(body) => {
                let Flow { succeeded, failed } = self.node(body, at)?;
                flow = Flow { succeeded: failed, failed: succeeded };
            }
            Node::If(branches, otherwise) => {
                let mut untaken = at.clone();
                flow = Flow::default();
                for (condition, branch) in branches {
                    let Flow { succeeded, failed } = self.node(condition, &untaken)?;
                    flow = flow.or(&self.node(branch, &reachable(succeeded, at))?);
                    untaken = reachable(failed, at);
                }
                flow = flow.or(&self.node(otherwise, &untaken)?);
            }
            Node::Choice(arms) => {
                for arm in arms {
                    flow = flow.or(&self.node(arm, &flow.either())?);
                }
            }
            Node::Loop { variable, body } => {
                if let Some(variable) = variable {
                    self.assign(variable, true, at)?;
                }
                let mut after = at.or(&self.node(body, at)?.either());
                if after != *at {
                    // Each round starts where the last ended, and there is no telling how many.
                    after = after.or(&Directories::from_iter([Directory::UNKNOWN]));
                    after = after.or(&self.node(body, &after)?.either());
                }
                flow = Flow::staying(&after);
            }
            Node::Function { name, body } => {
                self.node(body, at)?;
                self.functions.insert(name.clone(), (body.clone(), false));
            }
            Node::Timed(body, span) => {
                self.command(&["time", "…"], None, true, span.clone());
                flow = self.node(body, at)?;
            }
            Node::Redirected(body, redirects) => {
                let outer = self.input.clone();
                redirects.iter().try_for_each(|redirect| self.redirect(redirect, at))?;
                flow = self.node(body, at)?;
                self.input = outer;
            }
            Node::Expanded(word) => self.effects(word, at)?,
            Node::Unreadable(span) => self.unreadable(span.clone(), "its syntax cannot be read"),
        }
        Ok(flow)
    }

    pub fn command<S: AsRef<str>>(
        &mut self,
        words: &[S],
        before_braces: Option<Vec<String>>,
        only_if_named: bool,
        span: Span,
    ) {
        let words = words.iter().map(|word| word.as_ref().to_owned()).collect();
        self.analysis
            .push(Subject::Command(Command { words, before_braces, only_if_named }), Some(span));
    }

    pub fn unreadable(&mut self, span: Span, why: &str) {
        self.concern(span, Action::Ask, Cause::Unreadable, why);
    }

    pub fn unknowable(&mut self, span: Span, why: &str) {
        self.concern(span, Action::Ask, Cause::Wrapper, why);
    }

    pub fn forbid(&mut self, span: Span, why: &str) {
        self.concern(span, Action::Deny, Cause::BuiltIn, why);
    }

    fn concern(&mut self, span: Span, action: Action, cause: Cause, why: &str) {
        let text = self.submitted.get(span.clone()).unwrap_or(self.submitted);
        // Once the budget is gone the span alone points at the text, so copies stay bounded.
        let value = if self.budget.spend(text.len()) { text } else { "…" }.to_owned();
        let concern = Subject::Concern {
            surface: "bash".to_owned(),
            value,
            action,
            cause,
            why: why.to_owned(),
        };
        self.analysis.push(concern, Some(span));
    }
}

/// Code that seems unreachable is judged all the same, from where its construct began.
fn reachable(directories: Directories, otherwise: &Directories) -> Directories {
    if directories.is_empty() { otherwise.clone() } else { directories }
}
