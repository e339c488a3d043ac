//! Turns a regular expression, which Gemini CLI matches against a call's arguments as JSON, into
//! patterns for one argument.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

/// Past this many alternatives, the rest is taken as any text.
const MAX_PATTERNS: usize = 200;
const MAX_CLASS: usize = 10;
/// Stands for `\b` until it is known what follows.
const BOUNDARY: char = '\u{1}';
/// What follows a word in commands and paths, as in `mkfs.ext4` and `npm run test:unit`.
const WORD_ENDS: &[&str] = &[" *", "-*", ".*", ":*", "/*"];

pub(super) struct Translation {
    pub patterns: Vec<String>,
    /// When it is not exact, the patterns match more than the expression does.
    pub is_exact: bool,
}

/// The patterns for `argument`, or `None` if the expression is not valid.
pub(super) fn translate(regex: &str, argument: &str) -> Option<Translation> {
    let mut parser = ParserBuilder::new().unicode(false).utf8(false).octal(true).build();
    let mut translation = Translation { patterns: Vec::new(), is_exact: true };
    for text in translation.expand(&parser.parse(regex).ok()?) {
        let pattern = translation.value_of(&text, argument);
        for pattern in translation.without_boundaries(&pattern) {
            if !translation.patterns.contains(&pattern) && !pattern.is_empty() {
                translation.patterns.push(pattern);
            }
        }
    }
    Some(translation)
}

impl Translation {
    fn roughly(&mut self, pattern: &str) -> Vec<String> {
        self.is_exact = false;
        vec![pattern.to_owned()]
    }

    fn expand(&mut self, hir: &Hir) -> Vec<String> {
        match hir.kind() {
            HirKind::Empty | HirKind::Look(Look::WordStartAscii) => vec![String::new()],
            HirKind::Look(Look::WordAscii) => vec![BOUNDARY.to_string()],
            // The JSON goes on before and after the value, so these do not do what they seem to.
            HirKind::Look(Look::End) => self.roughly("\""),
            HirKind::Look(_) => self.roughly(""),
            HirKind::Literal(literal) => {
                // A NUL stands around each argument, and a backslash is part of an escape.
                let text = String::from_utf8_lossy(&literal.0).replace('\0', "");
                self.is_exact &= !text.contains(['*', '?', '\\']);
                vec![text.replace("\\\"", "*").replace('\\', "*")]
            }
            HirKind::Class(class) => match members(class).as_slice() {
                _ if is_space(hir) => vec![" ".to_owned()],
                _ if is_any(hir) => vec!["?".to_owned()],
                few if few.len() <= MAX_CLASS && !few.iter().any(|one| b"*?\\".contains(one)) => {
                    let spelt =
                        |one: &u8| if one.is_ascii_whitespace() { ' ' } else { char::from(*one) };
                    few.iter().map(|one| spelt(one).to_string()).collect()
                }
                _ => self.roughly("?"),
            },
            HirKind::Capture(capture) => self.expand(&capture.sub),
            HirKind::Repetition(repetition) => self.repeat(repetition),
            HirKind::Alternation(choices) => {
                choices.iter().flat_map(|one| self.expand(one)).collect()
            }
            HirKind::Concat(parts) => parts.iter().fold(vec![String::new()], |starts, part| {
                let mut ends = self.expand(part);
                if starts.len() * ends.len() > MAX_PATTERNS {
                    ends = self.roughly("*");
                }
                let joined = |start: &String| {
                    ends.iter().map(|end| format!("{start}{end}")).collect::<Vec<_>>()
                };
                starts.iter().flat_map(joined).collect()
            }),
        }
    }

    fn repeat(&mut self, Repetition { min, max, sub, .. }: &Repetition) -> Vec<String> {
        match (min, max) {
            (0, Some(1)) => [String::new()].into_iter().chain(self.expand(sub)).collect(),
            (0, None) if is_any(sub) => vec!["*".to_owned()],
            (1, None) if is_any(sub) => vec!["?*".to_owned()],
            // A policy does not see how words are spaced.
            (0, None) if is_space(sub) => vec![String::new(), " ".to_owned()],
            (1, None) if is_space(sub) => vec![" ".to_owned()],
            _ => self.roughly("*"),
        }
    }

    /// The pattern for the value of `argument`, out of one that is found anywhere in the JSON.
    fn value_of(&mut self, text: &str, argument: &str) -> String {
        let key = format!("\"{argument}\":");
        let value = text.split_once(&key).and_then(|(before, rest)| {
            self.is_exact &= before.trim_matches(['*', '{']).is_empty();
            let rest = rest.trim_start();
            rest.strip_prefix('"').or(rest.starts_with('*').then_some(rest))
        });
        let value = match value {
            Some(value) => value.to_owned(),
            None => {
                self.is_exact = false;
                // It speaks of another argument, so any value of this one may match.
                if text.contains("\":") {
                    String::new()
                } else {
                    format!("*{}", text.trim_start_matches('"'))
                }
            }
        };
        let pattern = match value.split_once('"') {
            Some((closed, after)) => {
                self.is_exact &= after.trim_matches(['*', '}']).is_empty();
                closed.to_owned()
            }
            None => value + "*",
        };
        pattern.replace("**", "*")
    }

    fn without_boundaries(&mut self, pattern: &str) -> Vec<String> {
        let pattern = pattern.trim_start_matches(BOUNDARY).replace(&format!(" {BOUNDARY}"), " ");
        let pattern = pattern.replace(&format!("{BOUNDARY} "), " ");
        let (stem, endings) = match pattern.strip_suffix(&format!("{BOUNDARY}*")) {
            Some(stem) => (stem, WORD_ENDS),
            None => (pattern.trim_end_matches(BOUNDARY), &[""][..]),
        };
        self.is_exact &= !stem.contains(BOUNDARY);
        endings.iter().map(|ending| stem.replace(BOUNDARY, "") + ending).collect()
    }
}

fn members(class: &Class) -> Vec<u8> {
    match class {
        Class::Bytes(bytes) => bytes.iter().flat_map(|range| range.start()..=range.end()).collect(),
        Class::Unicode(_) => (0..=u8::MAX).filter(u8::is_ascii_alphanumeric).collect(),
    }
}

fn class_of(hir: &Hir) -> Vec<u8> {
    match hir.kind() {
        HirKind::Class(class) => members(class),
        HirKind::Literal(literal) if literal.0.len() == 1 => literal.0.to_vec(),
        _ => Vec::new(),
    }
}

fn is_space(hir: &Hir) -> bool {
    let members = class_of(hir);
    members.contains(&b' ') && members.iter().all(|one| *one <= b' ')
}

/// `.`, or `[^"]`, which is any character of one JSON string.
fn is_any(hir: &Hir) -> bool {
    let members = class_of(hir);
    (b' '..=b'~').all(|one| one == b'"' || members.contains(&one))
}
