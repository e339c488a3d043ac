//! Patterns that a host matches against a command's text, which may hold pipes and redirects.
//! A policy matches the words of one command at a time.

use super::{Draft, Rule, patterns};
use crate::import::Loss;
use byleave_policy::Action;
use byleave_policy::syntax::is_assignment;

const ONE_BY_ONE: &str = "commands are evaluated one by one, without redirects and assignments";
const NAMES_NOTHING: &str = "it names no command and no file, so it would stop every command";

/// The forms of `find` that change files or run programs.
pub(crate) const FIND_ACTIONS: &[&str] =
    &["find *-delete*", "find *-exec*", "find *-ok*", "find *-fprint*", "find *-fls*"];

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Separator,
    /// With the surface that evaluates its file, if it has one.
    Redirect(Option<&'static str>),
}

/// Adds `rule`, whose pattern is a command line: an allow no wider, and the others no narrower.
pub(crate) fn add(draft: &mut Draft, rule: &Rule) -> Result<(), Loss> {
    let tokens = tokens(&rule.pattern);
    let words: Vec<_> = tokens.iter().map_while(word).collect();
    if words.len() == tokens.len() && words.first().is_some_and(|first| !is_assignment(first)) {
        draft.push("bash", rule.on(words.join(" ")));
        return Ok(());
    }
    if rule.action == Action::Allow {
        return Err(Loss::LeftOut(ONE_BY_ONE));
    }
    // In `curl * | sh` and `cd x && rm *` it is the last command that does the harm.
    let mut commands = tokens.rsplit(|token| *token == Token::Separator);
    let (surface, pattern) = commands.find_map(harmful_part).ok_or(Loss::LeftOut(NAMES_NOTHING))?;
    let to = match surface {
        "bash" => format!("`{pattern}`"),
        "path_read" => format!("every read of `{pattern}`"),
        _ => format!("every write to `{pattern}`"),
    };
    draft.tighten(surface, rule.on(pattern));
    Err(Loss::Widened { to, why: ONE_BY_ONE })
}

/// The file that a command is redirected to, or else the command, unless it is only wildcards.
fn harmful_part(command: &[Token]) -> Option<(&'static str, String)> {
    let names_something = |text: &str| !text.trim_matches(['*', '?', ' ']).is_empty();
    let file = command.windows(2).rev().find_map(|pair| match pair {
        [Token::Redirect(Some(surface)), Token::Word(file)] if file != "/dev/null" => {
            names_something(file).then(|| (*surface, file.replace(['"', '\''], "")))
        }
        _ => None,
    });
    if file.is_some() {
        return file;
    }
    let words = command.iter().map_while(word).skip_while(|word| is_assignment(word));
    let mut pattern = words.collect::<Vec<_>>().join(" ");
    if command.iter().any(|token| word(token).is_none()) && !pattern.ends_with('*') {
        pattern.push_str(" *");
    }
    (names_something(&pattern) && !patterns::includes(&pattern, "*")).then_some(("bash", pattern))
}

fn word(token: &Token) -> Option<&str> {
    match token {
        Token::Word(word) => Some(word),
        _ => None,
    }
}

fn tokens(text: &str) -> Vec<Token> {
    let (mut tokens, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut rest = text.trim().chars().peekable();
    while let Some(next) = rest.next() {
        let operator = match next {
            _ if quote.is_some() || matches!(next, '"' | '\'') => {
                quote = if quote == Some(next) { None } else { quote.or(Some(next)) };
                word.push(next);
                continue;
            }
            '\\' => {
                word.extend(rest.next().map(|escaped| quoted(&escaped.to_string())));
                continue;
            }
            '&' if rest.peek() == Some(&'>') => None,
            '|' | '&' | ';' | '\n' => Some(Token::Separator),
            '>' | '<' => {
                let mut operator = String::from(next);
                operator.extend(std::iter::from_fn(|| rest.next_if(|more| "<>|&".contains(*more))));
                if word.chars().all(|digit| digit.is_ascii_digit()) {
                    word.clear();
                }
                Some(Token::Redirect(match operator.as_str() {
                    ">" | ">>" | ">|" | "<>" => Some("path_write"),
                    "<" => Some("path_read"),
                    _ => None,
                }))
            }
            _ if next.is_whitespace() => None,
            _ => {
                word.push(next);
                continue;
            }
        };
        tokens.extend((!word.is_empty()).then(|| Token::Word(std::mem::take(&mut word))));
        tokens.extend(operator);
    }
    tokens.extend((!word.is_empty()).then_some(Token::Word(word)));
    tokens
}

/// One argument, as a pattern writes it.
pub(crate) fn quoted(word: &str) -> String {
    let is_plain = |next: char| !next.is_whitespace() && !"\"'|&;<>".contains(next);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', "'\"'\"'")),
    }
}
