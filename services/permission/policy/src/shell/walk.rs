//! Follows a script's flow, visiting every command whether or not it would be reached.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::directories::{Directories, Directory, Flow};
use super::parser::{self, Source};
use super::syntax::{Node, Span};
use super::value::{Argument, Stdin, Unknown};
use super::variables::Variables;
use super::{Budget, with_stack};
use crate::findings::{Analysis, Command, Reach, Subject};
use crate::{Action, Cause, LimitError, MAX_NESTING, Policy};

/// Nobody could review more, and each path costs a disk lookup.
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
    /// A start in the state directory, until a command that works there has had it evaluated.
    pub unchecked_start: Option<String>,
    pub variables: Variables,
    /// With each body, whether its definition is sure to have run.
    pub functions: BTreeMap<String, (Rc<Node>, bool)>,
    /// The text that each alias stands for.
    pub aliases: BTreeMap<String, String>,
    /// The directories that a `cd` has moved away from.
    pub left: Directories,
    /// Directories that the script has made.
    pub made: BTreeSet<String>,
    /// Whether it may have removed one, so that the disk no longer says if a `cd` works.
    pub removed: bool,
    /// Text that is known to be the current command's input, and the last one's output.
    pub input: Option<Rc<str>>,
    pub output: Option<Rc<str>>,
    /// What is sure of that input and that output, where the text above is only a likely part.
    pub stdin: Stdin,
    pub printed: Unknown,
    /// Whether the current words go to a program that uses a secret rather than prints it.
    pub uses_secrets: bool,
    /// The finding for the transparent wrapper that runs the current command.
    pub wrapper: Option<usize>,
}

impl<'a> Walker<'a> {
    pub fn new(
        policy: &'a Policy,
        submitted: &'a str,
        start: &str,
        budget: &'a Budget,
        analysis: &'a mut Analysis,
    ) -> Self {
        // Any other start is evaluated only through the paths that lead from it: the `cd` that went
        // there was evaluated, and a run that has just been bound still stands where it began.
        let in_state = crate::built_in::is_state(start, &analysis.state_dir);
        Self {
            policy,
            analysis,
            submitted,
            budget,
            depth: 0,
            unchecked_start: in_state.then(|| start.to_owned()),
            variables: Variables::default(),
            functions: BTreeMap::new(),
            aliases: BTreeMap::new(),
            left: Directories::default(),
            made: BTreeSet::new(),
            removed: false,
            input: None,
            output: None,
            stdin: Stdin::Empty,
            printed: Unknown::Anything,
            uses_secrets: false,
            wrapper: None,
        }
    }

    pub fn spend(&self, bytes: usize) -> Walked<()> {
        let affordable = self.budget.spend(bytes) && self.analysis.findings.len() <= MAX_FINDINGS;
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

    /// Splits unparsable text crudely, so that deny rules still match commands in it.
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

    /// Walks something that may not run, or that runs in another shell.
    pub fn branch(&mut self, node: &Node, at: &Directories) -> Walked {
        let before = self.variables.assigned.clone();
        let flow = self.node(node, at);
        self.variables.assigned = before;
        flow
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
                let (after_first, mut all_ran) = (self.variables.assigned.clone(), true);
                for (on_success, node) in rest {
                    all_ran &= *on_success;
                    if !all_ran {
                        self.variables.assigned = after_first.clone();
                    }
                    let taken = if *on_success { &mut flow.succeeded } else { &mut flow.failed };
                    let start = reachable(std::mem::take(taken), at);
                    flow = self.node(node, &start)?.or(&flow);
                }
                self.variables.assigned = after_first;
            }
            Node::Pipeline(stages) => {
                let outer = (self.input.clone(), self.stdin.clone());
                for (position, stage) in stages.iter().enumerate() {
                    // Several commands share their input, and each may get any part of it.
                    if position > 0 && !stage.is_one_command() {
                        self.stdin = Stdin::Other;
                    }
                    self.output = None;
                    self.branch(stage, at)?;
                    self.input = self.output.take();
                    self.printed = self.printed_by(stage);
                    self.stdin = Stdin::Pipe(self.printed.clone());
                }
                (self.input, self.stdin) = outer;
            }
            Node::Subshell(body) => {
                let shared = if self.stdin == Stdin::Empty { Stdin::Empty } else { Stdin::Other };
                let stdin = std::mem::replace(&mut self.stdin, shared);
                let uses_secrets = std::mem::take(&mut self.uses_secrets);
                self.branch(body, at)?;
                (self.stdin, self.uses_secrets) = (stdin, uses_secrets);
            }
            Node::Not(body) => {
                let Flow { succeeded, failed } = self.node(body, at)?;
                flow = Flow { succeeded: failed, failed: succeeded };
            }
            Node::If(branches, otherwise) => {
                let (mut untaken, before) = (at.clone(), self.variables.assigned.clone());
                flow = Flow::default();
                for (condition, branch) in branches {
                    let Flow { succeeded, failed } = self.node(condition, &untaken)?;
                    flow = flow.or(&self.branch(branch, &reachable(succeeded, at))?);
                    untaken = reachable(failed, at);
                }
                flow = flow.or(&self.node(otherwise, &untaken)?);
                self.variables.assigned = before;
            }
            Node::Choice(arms) => {
                for arm in arms {
                    flow = flow.or(&self.branch(arm, &flow.either())?);
                }
            }
            Node::Loop { variable, body } => {
                let before = self.variables.assigned.clone();
                if let Some(variable) = variable {
                    self.assign(variable, at)?;
                    self.variables.mark_assigned(&variable.name);
                }
                flow = Flow::staying(&self.repeat(body, at)?);
                self.variables.assigned = before;
            }
            Node::Function { name, body } => {
                // It may be called from anywhere, even from itself.
                let before = std::mem::take(&mut self.variables.assigned);
                self.node(body, at)?;
                self.variables.assigned = before;
                self.functions.insert(name.clone(), (body.clone(), false));
            }
            Node::Timed(body, span) => {
                self.command(&["time", "…"], None, true, span.clone());
                flow = self.node(body, at)?;
            }
            Node::Redirected(body, redirects) => {
                let outer = (self.input.clone(), self.stdin.clone());
                redirects.iter().try_for_each(|redirect| self.redirect(redirect, at))?;
                // A redirect that fails keeps it from running.
                flow = self.branch(body, at)?;
                (self.input, self.stdin) = outer;
            }
            Node::Expanded(word) => drop(self.effects(word, at)?),
            Node::Arithmetic(word) => self.arithmetic(word, at)?,
            Node::Measured(name, span) => self.closed_variable(name, span),
            Node::Indirect(span) => {
                self.unbounded(span.clone(), Reach::Environment, "it may name any variable");
            }
            Node::Unreadable(span) => self.unreadable(span.clone(), "its syntax cannot be read"),
        }
        Ok(flow)
    }

    /// Walks a loop until another round would show nothing new.
    fn repeat(&mut self, body: &Node, at: &Directories) -> Walked<Directories> {
        let (first_finding, was_widening) = (self.analysis.findings.len(), self.variables.widening);
        let mut from = at.clone();
        for round in 0.. {
            let before = (self.variables.changes, self.variables.untracked);
            let after = from.or(&self.branch(body, &from)?.either());
            // Each round starts where the last ended, and there is no telling how many.
            let moves = round == 0 && after != from;
            from =
                if moves { after.or(&Directories::from_iter([Directory::UNKNOWN])) } else { after };
            if !moves && before == (self.variables.changes, self.variables.untracked) {
                break;
            }
            self.variables.widening |= round > 0;
            // The next round finds all of this again.
            self.analysis.findings.truncate(first_finding);
        }
        self.variables.widening = was_widening;
        Ok(from)
    }

    /// What a node that has just been walked prints.
    pub fn printed_by(&self, node: &Node) -> Unknown {
        if node.has_plain_output() { self.printed.clone() } else { Unknown::Anything }
    }

    pub fn command<S: AsRef<str>>(
        &mut self,
        words: &[S],
        before_braces: Option<Vec<String>>,
        only_if_named: bool,
        span: Span,
    ) {
        let words = words.iter().map(|word| word.as_ref().to_owned()).collect();
        let command = Command {
            words,
            before_braces,
            only_if_named,
            is_spelt_out: false,
            git_directory: None,
        };
        self.analysis.push(Subject::Command(command), Some(span));
        if let Some(finding) = self.analysis.findings.last_mut() {
            finding.wrapper = self.wrapper;
        }
    }

    /// Notes that what the text at `span` shows cannot be bounded.
    pub fn unbounded(&mut self, span: Span, reach: Reach, why: &str) {
        let (value, why) = (self.excerpt(&span), why.to_owned());
        self.analysis.push(Subject::Unbounded { value, reach, why }, Some(span));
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

    fn excerpt(&self, span: &Span) -> String {
        let text = self.submitted.get(span.clone()).unwrap_or(self.submitted);
        // Once the budget is gone the span alone points at the text, so copies stay bounded.
        if self.budget.spend(text.len()) { text } else { "…" }.to_owned()
    }

    fn concern(&mut self, span: Span, action: Action, cause: Cause, why: &str) {
        let value = self.excerpt(&span);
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

/// Code that seems unreachable is evaluated all the same, from where its construct began.
fn reachable(directories: Directories, otherwise: &Directories) -> Directories {
    if directories.is_empty() { otherwise.clone() } else { directories }
}
