//! Applies the table to a command's words.

use super::options::Options;
use super::words::{self, fits, listed};
use super::{Form, Need, ROWS, Reach, Rest, Row, scripts, table};
use crate::paths;
use crate::programs::{Inner, unwrap_command};

/// Wrappers are followed this deep.
const MAX_DEPTH: usize = 4;
/// A remote command is looked for among this many words.
const MAX_REMOTE_WORDS: usize = 32;
const STDIN: &[&str] = &["-", "@-", "/dev/stdin"];

#[derive(Clone, Copy)]
struct Operand<'a> {
    at: usize,
    text: &'a str,
    /// It follows an option that is not known, and may be that option's value.
    doubtful: bool,
}

struct Reader<'a> {
    words: &'a [&'a str],
    depth: usize,
    name: String,
    row: &'static Row,
    /// The position of the word that named the row.
    named_at: usize,
    operands: Vec<Operand<'a>>,
    options_ended: bool,
    only_looks: bool,
    has_code: bool,
    form: Form,
}

pub(super) fn read(words: &[&str], depth: usize) -> Form {
    let program = words.first().map_or("", |word| paths::basename(word));
    // `python3.12` is `python`.
    let unversioned = program.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    let known = [program, unversioned].into_iter().find_map(|name| ROWS.get_key_value(name));
    let (name, row) =
        known.map_or((String::new(), &table::OTHER), |(name, row)| (name.clone(), *row));
    let mut reader = Reader {
        words,
        depth,
        name,
        row,
        named_at: 0,
        operands: Vec::new(),
        options_ended: false,
        only_looks: false,
        has_code: false,
        form: Form {
            reach: Reach::After(1),
            needs: Vec::new(),
            is_risky: false,
            awk_program: None,
        },
    };
    reader.read();
    let mut form = reader.form;
    // The same words would do something else with other input.
    let takes_input = |word: &&str| STDIN.contains(word) || word.ends_with("=-");
    if form.reach == Reach::Exact && words.iter().any(takes_input) {
        form.reach = Reach::Once;
    }
    form.needs.sort_unstable_by_key(|&(at, need)| (at, need != Need::Literal));
    form.needs.dedup_by_key(|(at, _)| *at);
    form
}

impl<'a> Reader<'a> {
    fn read(&mut self) {
        match self.split() {
            Some(start) => self.wraps(start),
            None if self.row.rest == Rest::Unknown && self.wraps_by_shell_table() => {}
            None => self.classify_operands(),
        }
    }

    /// Reads options and subcommands, and gathers operands. Returns where a wrapped command starts.
    fn split(&mut self) -> Option<usize> {
        let mut doubtful = false;
        let mut rest = self.words.iter().copied().enumerate().skip(1).peekable();
        while let Some((at, text)) = rest.next() {
            let operand = Operand { at, text, doubtful: std::mem::take(&mut doubtful) };
            if text == "--" {
                self.options_ended = true;
                // What follows is often for another program, whose options count too.
                if listed(self.row.risky, text) {
                    self.risky(at, Need::Literal);
                }
            } else if self.name == "python" && text == "-m" && self.operands.is_empty() {
                return Some(at + 1);
            } else if text.len() > 1 && text.starts_with('-') {
                let options = Options::of(self.row, text);
                let is_value = |(_, next): &(usize, &str)| {
                    options.takes_next && (!next.starts_with('-') || next.contains(' '))
                };
                let end = rest.next_if(is_value).map_or(at, |(value_at, _)| value_at);
                self.options(&options, at, end);
                doubtful = options.may_take_next;
            } else if self.descends(operand) || (self.name == "cargo" && text.starts_with('+')) {
                // A subcommand, or the toolchain before one.
            } else if self.row.rest == Rest::Command && !text.contains('@') {
                if operand.doubtful {
                    self.all_from(at);
                }
                return Some(at);
            } else {
                self.operands.push(operand);
            }
        }
        None
    }

    /// Takes note of the options at `at`, which reach to the word at `end`.
    fn options(&mut self, options: &Options, at: usize, end: usize) {
        if options.code {
            self.has_code = true;
            self.exact();
            self.form.needs.extend([(at, Need::Literal), (end, Need::Literal)]);
        }
        if options.risky {
            self.risky(at, Need::Like);
        }
        if options.writing {
            self.form.needs.push((at, Need::Like));
        }
        if options.writing || options.looking {
            self.keep(end);
        }
        // After an operand or `--`, some programs take it for another operand.
        let is_option = self.operands.is_empty() && !self.options_ended;
        self.only_looks |= options.looking && is_option;
    }

    /// Moves to a subcommand's row, if `operand` names one.
    fn descends(&mut self, operand: Operand) -> bool {
        let name = [&self.name, " ", operand.text].concat();
        let is_first = self.operands.iter().all(|earlier| earlier.doubtful);
        let Some(row) = ROWS.get(&name).filter(|_| is_first) else { return false };
        if operand.doubtful {
            self.exact();
        }
        (self.name, self.row, self.named_at) = (name, row, operand.at);
        self.operands.clear();
        self.keep(operand.at);
        true
    }

    /// A wrapper covers no more than the command within it would.
    fn wraps(&mut self, start: usize) {
        let inner = self.words.get(start..).unwrap_or_default();
        if inner.is_empty() || self.depth >= MAX_DEPTH {
            self.form.reach = Reach::Once;
            return;
        }
        // A package such as `tool@2` stood where the command does, or before it.
        if let Some(first) = self.operands.first() {
            self.all_from(first.at);
        }
        let inner = read(inner, self.depth + 1);
        self.form.needs.push((start, Need::Literal));
        self.form.needs.extend(inner.needs.iter().map(|&(at, need)| (start + at, need)));
        self.form.is_risky |= inner.is_risky;
        self.form.awk_program = inner.awk_program.map(|at| start + at);
        match inner.reach {
            Reach::After(kept) => self.keep(start + kept - 1),
            Reach::Family | Reach::Exact => self.exact(),
            Reach::Once => self.form.reach = Reach::Once,
        }
    }

    /// The same for a wrapper that only the shell analysis lists. False if this is none.
    fn wraps_by_shell_table(&mut self) -> bool {
        let Some(wrapper) = unwrap_command(self.words) else { return false };
        self.operands.clear();
        match wrapper.inner {
            Inner::Words(start) => {
                let mut own = self.words.iter().take(start);
                if own.any(|word| word.starts_with('-') && *word != "--") {
                    self.all_from(start);
                }
                self.wraps(start);
            }
            Inner::Script(_, made_from) => self.all_from(made_from.start),
            Inner::Stdin => self.form.reach = Reach::Once,
        }
        true
    }

    fn classify_operands(&mut self) {
        let operands = std::mem::take(&mut self.operands);
        let Row { rest, risky, risky_operands, most_operands, closed, .. } = *self.row;
        let is_harmless = rest == Rest::Reads && risky.is_empty() && !closed;
        for (position, &Operand { at, text, .. }) in operands.iter().enumerate() {
            let is_program = position == 0 && matches!(rest, Rest::Awk | Rest::Sed);
            // What is computed may turn out to be any option.
            if words::is_computed(text) && !is_harmless && !is_program {
                self.risky(at, Need::Literal);
            } else if text == "{}" && rest != Rest::Reads {
                self.form.reach = Reach::Once;
            } else if fits(risky_operands, text)
                || (!risky_operands.is_empty() && rest != Rest::Reads && is_glob(text))
                || (position >= most_operands && !self.only_looks)
            {
                self.risky(at, Need::Like);
            }
        }
        let first = operands.first().copied();
        match rest {
            Rest::Reads | Rest::Any => {}
            Rest::Files => self.files(&operands),
            Rest::Target => {
                self.target(first);
                self.files(operands.get(1..).unwrap_or_default());
            }
            Rest::Task => self.task(&operands),
            Rest::Verbs | Rest::Services => self.verbs(&operands),
            Rest::Unknown | Rest::Command => {
                // With only packages, such as `npx tool@2`, the first is what runs.
                if let Some(first) = first.filter(|_| rest == Rest::Command) {
                    self.all_from(first.at);
                }
                self.unknown(&operands, words::is_risky_verb);
            }
            Rest::Destructive => {
                self.risky(self.named_at, Need::Like);
                self.form.needs.extend(first.map(|first| (first.at, Need::Like)));
                self.files(&operands);
            }
            Rest::Script => self.script(&operands),
            Rest::Statements(own) => self.statements(&operands, own),
            Rest::Remote(own) => self.remote(&operands, own),
            Rest::Awk => self.awk(first),
            Rest::Sed => self.sed(&operands),
        }
    }

    fn files(&mut self, operands: &[Operand]) {
        for operand in operands.iter().filter(|operand| words::runs_by_itself(operand.text)) {
            self.risky(operand.at, Need::Literal);
        }
    }

    fn target(&mut self, first: Option<Operand>) {
        match first.filter(|first| !first.doubtful) {
            Some(first) => self.keep(first.at),
            None => self.exact(),
        }
    }

    fn task(&mut self, operands: &[Operand]) {
        let is_check = |task: &Operand| {
            verbs_in(task).first().is_some_and(|word| listed(words::CHECKING_TASKS, word))
        };
        let task = operands.first().copied().filter(is_check);
        self.target(task);
        // `testflight` is not of the family `test*`.
        let is_lookalike = |other: &&Operand| {
            let mut families = words::CHECKING_TASKS.split_whitespace();
            task.is_none() && families.any(|family| other.text.starts_with(family))
        };
        let lookalike = operands.first().filter(is_lookalike);
        self.form.needs.extend(lookalike.map(|other| (other.at, Need::Literal)));
        self.name_verbs(operands, words::is_risky_verb);
        let is_family = task.is_some_and(|task| {
            task.at + 1 == self.words.len() && listed(words::CHECKING_TASKS, task.text)
        });
        if is_family && matches!(self.form.reach, Reach::After(_)) {
            self.form.reach = Reach::Family;
        }
    }

    fn verbs(&mut self, operands: &[Operand]) {
        let is_verb = |operand: &Operand| {
            !operand.doubtful
                && verbs_in(operand).first().is_some_and(|word| words::is_reading_verb(word))
        };
        let is_noun = |operand: &Operand| {
            !operand.doubtful
                && self.row.rest == Rest::Verbs
                && listed(words::READING_NOUNS, operand.text)
        };
        // What follows a noun may still be the verb.
        let verb = operands.iter().position(is_verb).map(|position| (position, position));
        let noun = || operands.iter().position(is_noun).map(|position| (position, position + 2));
        match verb.or_else(noun) {
            Some((position, checked)) => {
                operands.get(position).into_iter().for_each(|word| self.keep(word.at));
                let before = operands.get(..checked).unwrap_or(operands);
                self.name_verbs(before, words::is_changing_verb);
            }
            None => self.unknown(operands, words::is_changing_verb),
        }
        for operand in operands {
            if words::within(operand.text).iter().any(|word| words::is_secret_noun(word))
                && !operand.text.contains(' ')
            {
                self.risky(operand.at, Need::Literal);
            }
        }
    }

    fn unknown(&mut self, operands: &[Operand], counts: fn(&str) -> bool) {
        self.exact();
        self.name_verbs(operands, counts);
        self.files(operands);
    }

    fn name_verbs(&mut self, operands: &[Operand], counts: fn(&str) -> bool) {
        for (position, operand) in operands.iter().enumerate() {
            let verbs = verbs_in(operand);
            if verbs.iter().any(|word| counts(word)) {
                self.risky(operand.at, Need::Literal);
            }
            // `delete pod` is no `delete namespace`.
            if verbs.iter().any(|word| words::is_risky_verb(word)) {
                let object = operands.get(position + 1);
                self.form.needs.extend(object.map(|object| (object.at, Need::Like)));
            }
        }
    }

    fn script(&mut self, operands: &[Operand]) {
        self.unknown(operands, words::is_risky_verb);
        let is_file = |operand: &&Operand| !operand.doubtful || operand.text.contains(['.', '/']);
        match operands.iter().find(is_file) {
            _ if self.has_code => {}
            Some(script) => self.form.needs.push((script.at, Need::Like)),
            None if self.only_looks => {}
            None => self.form.reach = Reach::Once,
        }
    }

    fn statements(&mut self, operands: &[Operand], own: usize) {
        self.exact();
        match operands.iter().filter(|operand| !operand.doubtful).nth(own) {
            Some(first) => self.all_from(first.at),
            None if self.has_code || self.only_looks => {}
            None => self.form.reach = Reach::Once,
        }
    }

    fn remote(&mut self, operands: &[Operand], own: usize) {
        self.statements(operands, own);
        let start = operands.get(own).map_or(self.words.len(), |first| first.at);
        let command = self.words.iter().skip(start).flat_map(|word| word.split_whitespace());
        let command: Vec<_> = command.take(MAX_REMOTE_WORDS).collect();
        // Options that are not known hide where it starts, so each start is tried.
        let runs_input = |start| {
            read(command.get(start..).unwrap_or_default(), MAX_DEPTH - 1).reach == Reach::Once
        };
        if self.depth + 1 >= MAX_DEPTH || (0..command.len()).any(runs_input) {
            self.form.reach = Reach::Once;
        }
    }

    fn awk(&mut self, program: Option<Operand>) {
        let Some(Operand { at, text, .. }) = program.filter(|_| !self.has_code) else {
            return self.exact();
        };
        self.target(program);
        self.form.awk_program = scripts::awk_is_spelt_out(text).then_some(at);
        if self.form.awk_program.is_none() || !scripts::awk_only_prints(text) {
            self.risky(at, Need::Literal);
        }
    }

    fn sed(&mut self, operands: &[Operand]) {
        // An empty word after `-i` is BSD's backup suffix.
        let script = operands.iter().find(|operand| !operand.text.is_empty());
        match script.filter(|_| !self.has_code) {
            Some(script) if !script.doubtful && scripts::sed_only_prints(script.text) => {}
            Some(script) => self.risky(script.at, Need::Literal),
            None => self.exact(),
        }
        self.files(operands);
    }

    /// An offer keeps the words up to the one at `at`.
    fn keep(&mut self, at: usize) {
        if let Reach::After(kept) = &mut self.form.reach {
            *kept = (*kept).max(at + 1);
        }
    }

    fn exact(&mut self) {
        if self.form.reach != Reach::Once {
            self.form.reach = Reach::Exact;
        }
    }

    fn risky(&mut self, at: usize, need: Need) {
        self.exact();
        self.form.is_risky = true;
        self.form.needs.push((at, need));
    }

    /// The words from `start` on are code, or a command that cannot be taken apart.
    fn all_from(&mut self, start: usize) {
        self.exact();
        self.form.needs.extend((start..self.words.len()).map(|at| (at, Need::Literal)));
    }
}

/// A path or a sentence holds none.
fn verbs_in(operand: &Operand) -> Vec<String> {
    if operand.text.contains(['/', '.', ' ']) { Vec::new() } else { words::within(operand.text) }
}

/// A glob may stand for any operand, the risky ones among them.
fn is_glob(word: &str) -> bool {
    word.contains(['*', '?', '[']) && !word.contains("://")
}
