//! The pattern to offer for an ask: wide enough to be of use again, and no wider.

use super::{Breadth, GrantPattern, Wish, without_secrets};
use crate::paths;
use crate::programs::Shape;

/// How many words after a program say what it does. The first row that fits counts.
const TELLING_WORDS: &[(&str, &str, usize)] = &[
    ("npm pnpm yarn bun uv poetry deno", "run run-script exec dlx task x", 2),
    ("docker podman", "compose container image network volume system buildx", 2),
    ("git", "remote submodule worktree", 2),
    ("uv", "pip tool", 2),
    ("gh aws gcloud az", "", 2),
    (
        "git cargo npm pnpm yarn bun deno go docker podman kubectl helm terraform tofu pip pip3 uv poetry \
      brew apt apt-get systemctl rustup byleave npx bunx pnpx uvx dotnet bundle ssh",
        "",
        1,
    ),
    (INTERPRETERS, "", 1),
];
const INTERPRETERS: &str = "python node ruby perl php bash sh zsh source .";
/// With one of these an interpreter's operand is a program, and no two are alike.
const INLINE_CODE: &[&str] = &["-c", "-e", "-p", "-r", "--eval", "-"];
/// A tool with such a name would be granted that whole surface.
const RESERVED: &[&str] =
    &["path_read", "path_write", "external_directory_read", "external_directory_write"];

impl Wish<'_> {
    pub(crate) fn offer(&self, home: &str) -> Option<GrantPattern> {
        let (surface, pattern) = match *self {
            Self::Command(command, Breadth::Exact) => ("bash", written(&command.words)?),
            Self::Command(command, _) => ("bash", for_command(&command.words)?),
            Self::Path { surface, path, is_directory, breadth } => {
                let directory = if is_directory { path } else { path.rsplit_once('/')?.0 };
                let holds_home = directory.is_empty()
                    || directory == "/"
                    || paths::below(directory, home).is_some();
                let exact = holds_home
                    || breadth == Breadth::Exact
                    || (breadth == Breadth::Narrow && !is_directory);
                let pattern = if exact { literal(path) } else { literal(directory) + "/*" };
                (surface, Some(pattern).filter(|_| path.starts_with('/'))?)
            }
            Self::Mcp(name) => match name.split_once(':') {
                Some((server, _)) => ("mcp", literal(server) + ":*"),
                None => ("mcp", literal(name)),
            },
            Self::Skill(name) => ("skill", literal(name)),
            Self::Tool(name) if RESERVED.contains(&name) => return None,
            Self::Tool(name) => (name, "*".to_owned()),
        };
        Some(GrantPattern {
            pattern: without_secrets(surface, &pattern),
            surface: surface.to_owned(),
        })
    }
}

fn for_command(words: &[String]) -> Option<String> {
    let (program, arguments) = words.split_first()?;
    let names = |list: &str, word: &str| list.split_whitespace().any(|name| name == word);
    // `python3.12` is `python`.
    let program = paths::basename(program);
    let program = program.strip_prefix("python").map_or(program, |_| "python");
    let is_inline = |word: &String| INLINE_CODE.contains(&word.as_str());
    if names(INTERPRETERS, program) && arguments.iter().take(2).all(|word| word == "-") {
        // The program is on standard input, which no pattern sees.
        return None;
    }
    if names(INTERPRETERS, program) && arguments.iter().take(2).any(is_inline) {
        // A `*` in place of a secret would stand for any code.
        return written(words)
            .filter(|exact| without_secrets("bash", exact) == *exact)
            .filter(|_| !arguments.iter().take(2).any(|word| word == "-"));
    }
    if arguments.is_empty() {
        return written(words);
    }
    let shape = Shape::of_command(words);
    // The first reading keeps what may be an option's value.
    let reading =
        if names(INTERPRETERS, program) { shape.operands.first() } else { shape.operands.last() };
    if let ("python", [flag, _, ..]) = (program, arguments)
        && flag == "-m"
    {
        return Some(written(words.get(..3)?)? + " *");
    }
    let mut operands = reading.into_iter().flatten().peekable();
    let first = operands.peek().map_or("", |word| word);
    let row = TELLING_WORDS.iter().find(|(programs, subcommands, _)| {
        names(programs, program) && (subcommands.is_empty() || names(subcommands, first))
    });
    let telling = row.map_or(0, |(.., count)| *count);
    let mut end = 1;
    for _ in 0..telling {
        let found = operands
            .next()
            .and_then(|operand| words.iter().skip(end).position(|word| word == operand));
        // `git --version` says nothing of what `git *` would do.
        let Some(position) = found else { return written(words) };
        end += position + 1;
    }
    // Scripts come in families, such as `lint` and `lint:fix`.
    let is_script = telling == 2 && first == "run" && end == words.len();
    Some(written(words.get(..end)?)? + if is_script { "*" } else { " *" })
}

/// The pattern for just these words, unless one is computed or cannot be written.
fn written(words: &[String]) -> Option<String> {
    let quoted = |word: &String| match word {
        _ if word.contains(['$', '\n']) => None,
        _ if !word.is_empty() && !word.contains([' ', '\t', '"', '\'']) => Some(literal(word)),
        _ => ['\'', '"']
            .iter()
            .find(|quote| !word.contains(**quote))
            .map(|quote| format!("{quote}{}{quote}", literal(word))),
    };
    Some(words.iter().map(quoted).collect::<Option<Vec<_>>>()?.join(" "))
}

/// Patterns have no escapes; `?` is the narrowest thing that matches a `*`.
fn literal(text: &str) -> String {
    text.replace('*', "?")
}
