//! What a program may show of files and variables, beyond the paths that it is given.

use super::line::{Item, Line, Text};
use super::{Operands, Program, Role};
use crate::access::Access;
use crate::paths;

/// They print no file that they are given, but one of their options does.
const BY_OPTION: &str =
    "wc du find fd fdfind date file tree md5sum sha1sum sha256sum sha512sum shasum cksum";
/// The same, among git's subcommands. Beyond that, git shows only what it tracks.
const GIT_BY_OPTION: &str = "log show blame shortlog rev-list reflog branch tag stash grep diff";
/// They read their operands and print none of it.
const SILENT: &str = "source .";
/// Their script may open files or read the environment.
const SCRIPTED: &str = "sed gsed awk gawk mawk jq yq";
/// Without an operand they print every variable.
const LIST_VARIABLES: &str = "env printenv set export declare typeset local readonly";

/// How a program comes to print what a file holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Shows {
    #[default]
    Nothing,
    /// Only through an option, which a computed word could be.
    ByOption,
    /// It prints its operands.
    Operands,
}

#[derive(Debug, Default)]
pub(crate) struct Exposure<'a> {
    pub shows: Shows,
    /// The words that are only text to it, such as a search's pattern, in order.
    pub texts: Vec<usize>,
    /// Those of them that are an option's value, and so cannot turn out to be options themselves.
    pub values: Vec<usize>,
    /// Why it may open files that its words do not name.
    pub unnamed_files: Option<String>,
    /// The variables that it prints by name.
    pub variables: Vec<&'a str>,
    pub prints_environment: bool,
}

fn listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|item| item == name)
}

/// Whether a secret variable handed to this program is put to use, as `curl` uses a token, rather
/// than likely to be printed, if only in an error message.
pub(crate) fn may_use_secrets(program: &str) -> bool {
    let name = paths::basename(program);
    let kind = Program::named(name).map_or(Operands::Unknown, |row| row.operands);
    matches!(kind, Operands::Unknown | Operands::Names)
        && !matches!(name, "git" | "find")
        && super::unwrap_command(&[name, "-c", "x", "x"]).is_none()
        && super::unwrap_command(&[name, "x", "x"]).is_none()
}

pub(super) fn of<'a>(line: &Line<'a>, kind: Operands, scripts: &[Text<'a>]) -> Exposure<'a> {
    let name = line.name;
    let shows = match (line.subcommand(), kind) {
        (Some("diff"), _) if name == "git" && line.options().any(|it| it == "--no-index") => {
            Shows::Operands
        }
        (Some(subcommand), _) if name == "git" && listed(GIT_BY_OPTION, subcommand) => {
            Shows::ByOption
        }
        (Some(_), _) => Shows::Nothing,
        _ if listed(BY_OPTION, name) => Shows::ByOption,
        _ if listed(SILENT, name) => Shows::Nothing,
        (_, Operands::Search(Access::Inspect)) => Shows::ByOption,
        (_, Operands::InputThenOutput) => Shows::Operands,
        (_, Operands::Paths(access) | Operands::ScriptThen(access) | Operands::Search(access))
            if access == Access::Read =>
        {
            Shows::Operands
        }
        _ => Shows::Nothing,
    };
    let mut exposure = Exposure { shows, ..Exposure::default() };
    let is_scripted = listed(SCRIPTED, name);
    let has_full_table = matches!(name, "grep" | "egrep" | "fgrep" | "rg");
    for item in &line.items {
        let Item::Option { name: option, role, value } = item else { continue };
        match role {
            Some(Role::Text | Role::Pair) => exposure.texts.extend(value.map(|value| value.index)),
            Some(Role::Script) if !is_scripted => exposure.texts.extend(value.map(|it| it.index)),
            Some(Role::List) => {
                exposure.unnamed_files = Some(format!("its `{option}` names more files to read"));
            }
            Some(Role::ScriptFile) if is_scripted => {
                exposure.unnamed_files = Some("its script is in a file".to_owned());
            }
            None if has_full_table => {
                exposure.unnamed_files = Some(format!("its option `{option}` is not known"));
            }
            _ => {}
        }
    }
    exposure.values.clone_from(&exposure.texts);
    if !is_scripted {
        exposure.texts.extend(scripts.iter().map(|pattern| pattern.index));
        exposure.texts.sort_unstable();
    }
    scripts.iter().for_each(|script| read_script(name, script.text, &mut exposure));
    if listed(LIST_VARIABLES, name) {
        let names = Vec::from_iter(line.operands().map(|operand| operand.text));
        exposure.prints_environment = match name {
            "set" => line.items.is_empty(),
            "env" => true,
            _ => names.is_empty() || (name == "printenv" && names.concat().contains('$')),
        };
        if name == "printenv" || (name != "set" && line.options().any(|option| option == "-p")) {
            exposure.variables = names;
        }
    }
    // BSD syntax: `ps eww` adds each process's environment.
    exposure.prints_environment |= name == "ps"
        && (line.options().any(|option| option == "-E")
            || line.items.first().is_some_and(
                |first| matches!(first, Item::Operand { word, .. } if word.text.contains('e')),
            ));
    exposure
}

fn read_script(program: &str, script: &str, exposure: &mut Exposure) {
    let (environment, files) = match program {
        "jq" => ("env ENV", "import include modulemeta"),
        "yq" => ("env ENV strenv envsubst", "load load_str load_xml load_props load_base64 eval"),
        "awk" | "gawk" | "mawk" => ("ENVIRON", "getline ARGV system"),
        _ => return,
    };
    // Text in quotes is only text, unless it interpolates or a comment or pattern may hold a quote.
    let skips_strings = program == "jq" && !script.contains(['\\', '#']);
    // `{env: …}` is a key.
    let script = if program == "jq" { script.replace("{env:", "{:") } else { script.to_owned() };
    let code = script.split('"').step_by(if skips_strings { 2 } else { 1 });
    // A field such as `.env` keeps its dot, and so is no keyword.
    let is_part = |next: char| {
        next.is_alphanumeric()
            || next == '_'
            || (next == '.' && !program.ends_with("awk"))
            || (next == '$' && program == "jq")
    };
    for word in code.flat_map(|code| code.split(|next| !is_part(next))) {
        exposure.prints_environment |= word.contains("$ENV");
        let word = word.split('.').next().unwrap_or(word);
        exposure.prints_environment |= listed(environment, word);
        if listed(files, word) {
            exposure.unnamed_files = Some(format!("its script's `{word}` may read any file"));
        }
    }
}
