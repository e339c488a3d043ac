//! The specifier of a `Bash(…)` rule.

use super::Loss;
use crate::lint::{is_assignment, is_redirect, is_separator};

const ONE_BY_ONE: &str = "commands are judged one by one, without redirects and assignments";

/// The pattern for an allow, which matches no more than the specifier.
pub(super) fn allowing(specifier: &str) -> Result<String, Loss> {
    let pattern = pattern(specifier);
    if specifier.contains('?') || specifier.contains("\\*") {
        return Err(Loss::LeftOut("its literal ? or * would be a wildcard here"));
    }
    if commands(&pattern) != [pattern.as_str()] {
        return Err(Loss::LeftOut(ONE_BY_ONE));
    }
    // There, a final ` *` is optional only when it is the one wildcard.
    Ok(match pattern.strip_suffix(" *") {
        Some(stem) if stem.contains('*') => format!("{stem} ?*"),
        _ => pattern,
    })
}

/// The pattern for a deny or ask, which matches no less.
pub(super) fn restricting(specifier: &str) -> (String, Result<(), Loss>) {
    let pattern = pattern(specifier).replace("\\*", "*");
    let commands = commands(&pattern);
    if commands == [pattern.as_str()] {
        return (pattern, Ok(()));
    }
    // In `curl * | sh` and `cd x && rm *` it is the last command that does the harm.
    let named = commands.into_iter().rfind(|command| !command.trim_matches(['*', ' ']).is_empty());
    let pattern = named.unwrap_or_else(|| "*".to_owned());
    let to = format!("`{pattern}`");
    (pattern, Err(Loss::Widened { to, why: ONE_BY_ONE }))
}

fn pattern(specifier: &str) -> String {
    let text = specifier.replace("\\(", "(").replace("\\)", ")");
    let text = text.strip_suffix(":*").map_or_else(|| text.clone(), |stem| format!("{stem} *"));
    // `a|b` and `a; b` are spaced like `a | b`, up to the first quote.
    let (plain, quoted) = text.split_at(text.find(['"', '\'', '\\']).unwrap_or(text.len()));
    let plain = plain.replace("&&", " && ").replace('|', " | ").replace(';', " ; ");
    let spaced = plain.replace('\n', " ; ") + quoted;
    spaced.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The commands in a pattern, as rules see them.
fn commands(pattern: &str) -> Vec<String> {
    let mut commands = vec![Vec::new()];
    let (mut quote, mut redirected) = (None, false);
    for word in pattern.split(' ') {
        let plain = quote.is_none();
        for mark in word.chars().filter(|next| matches!(next, '"' | '\'')) {
            quote = if quote == Some(mark) { None } else { quote.or(Some(mark)) };
        }
        let Some(command) = commands.last_mut() else { break };
        if plain && is_separator(word) {
            redirected = false;
            commands.push(Vec::new());
        } else if plain && is_redirect(word) && !redirected {
            redirected = true;
            command.extend((command.last() != Some(&"*")).then_some("*"));
        } else if !(redirected || (command.is_empty() && is_assignment(word))) {
            command.push(word);
        }
    }
    commands.iter().map(|words| words.join(" ")).collect()
}
