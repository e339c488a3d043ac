//! Decides whether a shell call runs in the sandbox, and what follows for its parts.
//!
//! With a sandbox, a call is evaluated as confined first. If some part of it cannot work there, it
//! is evaluated again as outside, where all that is not let out or harmless asks.

use byleave_tool_call::LEAVE_SANDBOX;
use std::ops::Range;

use super::{Evaluator, reason_start, run_dir};
use crate::access::Access;
use crate::findings::{Certainty, Command, PathUse};
use crate::grants::{GrantNeed, PatternWidth};
use crate::rules::Rule;
use crate::{
    Action, Cause, Condition, GrantPattern, Part, PathKind, RuleRef, paths, programs, runs_outside,
    wildcard,
};

/// Where the call is taken to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    NoSandbox,
    Confined,
    Outside,
}

/// What the parts so far mean for the call as a whole.
#[derive(Default)]
pub(super) struct Notes<'a> {
    /// A command cannot work in the sandbox, or is let out of it.
    pub command_leaves: bool,
    /// A path that a person is asked about is out of the sandbox's reach.
    pub path_leaves: bool,
    /// Some command is let out, or asks to be.
    has_leaver: bool,
    /// The commands whose rule or approval also covers what they write outside.
    outside_spans: Vec<Range<usize>>,
    /// Each command, with the secrets that its rule lets it read.
    readers: Vec<(Range<usize>, &'a [String])>,
    /// What runs is not known, and only the sandbox allows it.
    runs_unknown_code: bool,
    /// The last command, if all that it can do is print.
    printer: Option<Range<usize>>,
}

impl Notes<'_> {
    pub fn open_secrets(&self) -> Vec<String> {
        let mut all =
            Vec::from_iter(self.readers.iter().flat_map(|(_, open)| open.iter().cloned()));
        all.sort_unstable();
        all.dedup();
        all
    }
}

/// A command, and what its rule alone says.
struct Ruling<'r> {
    command: &'r Command,
    rule: Option<&'r Rule>,
    action: Action,
    /// How the rule's condition turned out, to end the reason with.
    note: &'static str,
    width: PatternWidth,
    /// Allowed by a rule that says `"sandbox": false`.
    is_let_out: bool,
    /// It needs the person's sign-in, and is asked about or allowed by a rule that names it.
    may_sign_in: bool,
}

impl<'a> Evaluator<'a> {
    /// Adds the part for a command that `rule` decides, or the fallback.
    pub(super) fn ruled_command(&mut self, command: &Command, rule: Option<&'a Rule>) {
        let ruling = self.ruling(command, rule);
        let Ruling { action, width, .. } = ruling;
        let deciding = rule.or(self.rules.fallback.as_deref());
        if !command.only_if_named && command.words.first().is_some_and(|name| name != "cd") {
            let open = deciding.map_or(&[][..], |rule| &rule.reads_secrets);
            self.notes.readers.push((self.span.clone().unwrap_or_default(), open));
        }
        self.notes.printer = self.span.clone().filter(|_| programs::only_prints(&command.words));
        let is_held =
            action == Action::Ask || (action == Action::Allow && self.mode == Mode::Outside);
        if is_held && self.has_grant(&GrantNeed::Outside(command, width)) {
            self.leave();
            return self.add_ruling(
                Ruling { action: Action::Ask, ..ruling },
                GrantNeed::Outside(command, width),
            );
        }
        match self.mode {
            Mode::Outside if action != Action::Deny => return self.outside(ruling),
            Mode::Confined => {
                let asks =
                    action == Action::Ask && !self.has_grant(&GrantNeed::Command(command, width));
                self.notes.command_leaves |= ruling.is_let_out
                    || ruling.may_sign_in
                    || programs::is_privileged(&command.words)
                    || (asks && programs::fails_confined(&command.words));
            }
            _ => {}
        }
        self.add_ruling(ruling, GrantNeed::Command(command, width));
    }

    fn ruling<'r>(&self, command: &'r Command, rule: Option<&'r Rule>) -> Ruling<'r> {
        let deciding = rule.or(self.rules.fallback.as_deref());
        let condition = deciding.and_then(|rule| rule.condition);
        let (action, note) = match condition.map(|condition| self.meets(condition, command)) {
            None => (self.rules.action(rule), ""),
            Some(Ok(note)) => (Action::Allow, note),
            Some(Err(note)) => (Action::Ask, note),
        };
        let overrides_deny = self.grants.is_some() && self.rules.bash.has_deny(command, self.home);
        let is_named = rule.is_some_and(|rule| !rule.is_catch_all())
            && !condition.is_some_and(Condition::confines);
        Ruling {
            command,
            rule,
            action,
            note,
            width: if overrides_deny { PatternWidth::Exact } else { PatternWidth::Usual },
            is_let_out: action == Action::Allow && deciding.is_some_and(|rule| rule.outside),
            may_sign_in: self.mode != Mode::NoSandbox
                && (action == Action::Ask || (action == Action::Allow && is_named))
                && programs::needs_sign_in(&command.words),
        }
    }

    /// Whether a command meets its rule's condition, with the words that say so either way.
    fn meets(&self, condition: Condition, command: &Command) -> Result<&'static str, &'static str> {
        let analysis = self.anchors.analysis;
        match (condition, self.mode) {
            (Condition::Undoable, _) => Err(""),
            (Condition::ReadOnly, _) => {
                let is_fixed = command.is_spelt_out && !analysis.sets_variables;
                match is_fixed && programs::only_reads(&command.words) {
                    true => Ok(", as it only reads"),
                    false => Err(", as it may do more than read"),
                }
            }
            (Condition::ConfinedUnlessRisky, _) if self.is_risky(command) => {
                Err(", as it may publish or discard something")
            }
            (_, Mode::NoSandbox) => Err(", as it would not run in a sandbox"),
            _ if !self.is_restorable() => Err(", as the run's directory is not in a git work tree"),
            (_, Mode::Confined) => Ok(", in the sandbox"),
            (_, Mode::Outside) => Ok(""),
        }
    }

    pub(super) fn is_risky(&self, command: &Command) -> bool {
        let fact = run_dir::checkout_path(command).and_then(|path| self.facts.paths.get(&path));
        fact.is_some_and(|fact| fact.kind != PathKind::Missing)
            || programs::is_risky(&command.words)
    }

    fn is_restorable(&self) -> bool {
        run_dir::is_restorable(self.anchors.analysis, self.facts) == Ok(true)
    }

    fn has_grant(&self, need: &GrantNeed) -> bool {
        self.grants.is_some_and(|grants| grants.covering(need, self.home).is_some())
    }

    fn add_ruling(&mut self, Ruling { command, rule, action, note, .. }: Ruling, need: GrantNeed) {
        self.ruled_as("bash", &command.words.join(" "), rule, &[need], action, note);
    }

    /// Notes that the current command is let out as it stands, or is put to a person for that.
    fn leave(&mut self) {
        (self.notes.command_leaves, self.notes.has_leaver) = (true, true);
        self.notes.outside_spans.extend(self.span.clone());
    }

    /// Adds the part for a command of a call that leaves the sandbox.
    fn outside(&mut self, ruling: Ruling) {
        let Ruling { command, rule, width, is_let_out, may_sign_in, .. } = ruling;
        let (analysis, words) = (self.anchors.analysis, &command.words);
        let program = words.first().map_or("", String::as_str);
        let may_be_planted = analysis.safeguards.writable_path;
        let is_genuine = !program.contains('/')
            && !may_be_planted
            && (program != "git" || run_dir::git_is_trusted(command, analysis, self.facts));
        let need = GrantNeed::Command(command, width);
        if is_let_out {
            self.leave();
            return self.add_ruling(Ruling { note: ", outside the sandbox", ..ruling }, need);
        }
        if may_sign_in && is_genuine && !analysis.sets_variables {
            self.notes.has_leaver = true;
            return self.add_ruling(ruling, need);
        }
        // A wrapper's command is evaluated by itself, and a runner's falls under the runner.
        let is_plain = command.is_spelt_out || program == "echo";
        if command.only_if_named || (is_genuine && is_plain && programs::is_harmless(words)) {
            return self.add_ruling(ruling, need);
        }
        let is_the_reason = analysis.asks_outside || may_sign_in || programs::fails_confined(words);
        let offer = GrantNeed::Outside(command, width).offer(self.anchors.home());
        let why = match is_the_reason || programs::is_privileged(words) {
            _ if may_be_planted => {
                "it would run outside the sandbox, and PATH has a folder of the project, where \
                 the agent can put a program of any name"
            }
            true => "it would run outside the sandbox",
            false => "it would run outside the sandbox with the rest of the call",
        };
        let offer = offer.filter(|_| is_the_reason && !(may_be_planted && may_sign_in));
        self.leave();
        self.sandbox_ask("bash", &words.join(" "), rule, why, offer);
    }

    /// Adds an ask that only a person or the grant in `offer` overrides.
    fn sandbox_ask(
        &mut self,
        surface: &str,
        value: &str,
        rule: Option<&Rule>,
        why: &str,
        offer: Option<GrantPattern>,
    ) {
        self.offers.push(offer);
        self.push(Part {
            surface: surface.to_owned(),
            value: value.to_owned(),
            span: self.span.clone(),
            action: Action::Ask,
            cause: Cause::Sandbox,
            rule: rule.map(|rule| rule.source.clone()),
            reason: format!("{}: {why}.", reason_start(value, Action::Ask)),
        });
    }

    /// The rule for a command that no rule names.
    pub(super) fn catch_all(&self) -> Option<&'a Rule> {
        self.rules.other_tool("bash").or(self.rules.fallback.as_deref())
    }

    /// Whether any script may run unasked in this call.
    fn confines_scripts(&self) -> bool {
        self.mode == Mode::Confined
            && self.catch_all().and_then(|rule| rule.condition).is_some_and(Condition::confines)
            && self.is_restorable()
    }

    /// Whether `path` is in the sandbox's own `/tmp`, which a script could use as well.
    pub(super) fn is_own_temp(&self, path: &str) -> bool {
        run_dir::is_own_temp(path, self.facts) && self.confines_scripts()
    }

    /// Evaluates text whose commands cannot be known, such as `eval` or a pipe into a shell.
    ///
    /// It is no more than a script, so it may run wherever any script may: under `confine`.
    pub(super) fn unknown_code(&mut self, surface: &str, value: &str, why: &str) {
        match self.mode {
            _ if self.confines_scripts() => self.notes.runs_unknown_code = true,
            Mode::Outside => self.sandbox_ask(surface, value, None, why, None),
            _ => self.unruled(surface, value, Action::Ask, Cause::Wrapper, why),
        }
    }

    /// Evaluates text that may show any file or variable, where the sandbox hides the secret ones.
    ///
    /// To `sed` or `find`, the unknown part may also be code, which needs more than that.
    pub(super) fn unbounded_in_sandbox(&mut self, value: &str, why: &str) {
        let only_prints = self.span.is_some() && self.span == self.notes.printer;
        if !only_prints && self.rules.action(self.catch_all()) != Action::Allow {
            self.unknown_code("bash", value, why);
        }
    }

    /// Whether a write that `ifUndoable` covers can be taken back, with the words that say so.
    pub(super) fn is_undoable(&self, is_inside: bool) -> (Action, &'static str) {
        let analysis = self.anchors.analysis;
        // What one command writes could change what the next one shows or runs.
        if analysis.is_shell && self.mode != Mode::Confined {
            (Action::Ask, ", as it would not run in a sandbox")
        } else if is_inside && analysis.safeguards.snapshots && self.is_restorable() {
            (Action::Allow, ", after a snapshot, which leaves out ignored and large files")
        } else {
            (Action::Ask, ", as it could not be undone")
        }
    }

    /// Asks about a write that would take effect outside the sandbox, now or later.
    pub(super) fn guard_write(&mut self, path: &str, used: &PathUse) {
        let safeguards = self.anchors.analysis.safeguards;
        let writes = matches!(used.access, Access::Write | Access::Edit);
        let may_write =
            writes || (used.access == Access::Unknown && used.certainty == Certainty::Certain);
        if !may_write || !(safeguards.sandbox || safeguards.snapshots) {
            return;
        }
        let within = self.anchors.within_run(path);
        let is_active = used.tool.is_some() && runs_outside::is_active_name(within);
        if writes && (runs_outside::is_among(within) || is_active) {
            self.notes.path_leaves = true;
            self.sandbox_ask(
                "path",
                path,
                None,
                "what is written there may later run outside the sandbox",
                None,
            );
        } else if self.mode == Mode::Outside
            && !self.notes.outside_spans.iter().any(|it| self.is_within(it))
        {
            self.sandbox_ask(
                "path",
                path,
                None,
                "it would be written from outside the sandbox",
                None,
            );
        }
    }

    fn is_within(&self, outer: &Range<usize>) -> bool {
        self.span.as_ref().is_some_and(|span| outer.start <= span.start && span.end <= outer.end)
    }

    /// Whether the rule of the command that names this secret file lets it read the file.
    pub(super) fn is_opened(&self, name: &str, spellings: &[impl AsRef<str>]) -> bool {
        let Some((_, open)) = self.notes.readers.last().filter(|(span, _)| self.is_within(span))
        else {
            return false;
        };
        open.iter().any(|pattern| match pattern.contains('/') {
            true => {
                let pattern = paths::expand_home(pattern.trim_start_matches("./"), "");
                spellings.iter().any(|path| wildcard::matches(&pattern, path.as_ref()))
            }
            false => wildcard::matches(pattern, name),
        })
    }

    /// Adds what follows from all the parts together.
    pub(super) fn conclude(&mut self) {
        self.span = None;
        let asks_outside = self.anchors.analysis.asks_outside;
        match self.mode {
            Mode::NoSandbox => {}
            Mode::Confined => {
                let is_out_of_reach = |part: &Part| {
                    let is_targeted = |rule: &RuleRef| !wildcard::is_catch_all(&rule.pattern);
                    part.action == Action::Ask
                        && (part.cause == Cause::Secret
                            || part.surface.starts_with("external_directory")
                            || (part.surface.starts_with("path_")
                                && part.rule.iter().any(is_targeted)))
                };
                self.notes.path_leaves |= self.parts.iter().any(is_out_of_reach);
                self.notes.command_leaves |= asks_outside;
                self.ask_if_secrets_are_shared();
            }
            Mode::Outside => {
                if asks_outside && !self.notes.has_leaver {
                    let why = "the agent asks to run this outside the sandbox";
                    self.sandbox_ask(LEAVE_SANDBOX, LEAVE_SANDBOX, None, why, None);
                }
                self.restrict_leaving();
            }
        }
    }

    /// Applies a deny or an ask on `leave_sandbox`. An allow there lets no command out.
    pub(super) fn restrict_leaving(&mut self) {
        let rule = self.rules.other_tool(LEAVE_SANDBOX).filter(|rule| rule.action != Action::Allow);
        if rule.is_some() {
            self.offers.push(None);
            self.ruled(LEAVE_SANDBOX, LEAVE_SANDBOX, rule, &[]);
        }
    }

    /// The sandbox opens a secret to the whole call.
    fn ask_if_secrets_are_shared(&mut self) {
        let open = self.notes.open_secrets();
        let lacks = |own: &[String]| open.iter().any(|pattern| !own.contains(pattern));
        if self.notes.readers.iter().any(|(_, own)| lacks(own))
            || (self.notes.runs_unknown_code && !open.is_empty())
        {
            let why = "it is open to one command, and the others in the call could read it too";
            self.sandbox_ask("secrets", &open.join(", "), None, why, None);
        }
    }
}
