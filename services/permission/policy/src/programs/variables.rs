//! Environment variables that change what a command runs, and those that look like secrets.

use crate::wildcard;

/// An agent sets it to 1 to ask for a command to run outside the sandbox.
pub(crate) const OUTSIDE_VARIABLE: &str = "BYLEAVE_OUTSIDE_SANDBOX";

/// These change only how a program prints. A pager that runs something else is caught below.
const STYLES: &str = "NO_COLOR CLICOLOR LANG LC_ALL TZ PAGER GH_PAGER GIT_PAGER AWS_PAGER \
    GH_PROMPT_DISABLED GIT_TERMINAL_PROMPT";

/// Any value changes which code is found or loaded.
const LOADERS: &str = "PATH HOME CDPATH GLOBIGNORE BASH_ENV BASHOPTS SHELLOPTS PS4 ZDOTDIR XDG_CONFIG_HOME \
    BASH_FUNC_* BASH_CMDS BASH_ALIASES LD_* DYLD_* GCONV_PATH GIT_EXEC_PATH GIT_CONFIG* GIT_DIR GIT_TEMPLATE_DIR \
    PYTHONPATH PYTHONHOME PYTHONSTARTUP NODE_PATH PERL5LIB PERL5OPT RUBYLIB RUBYOPT CARGO_HOME \
    RIPGREP_CONFIG_PATH MAKEFILES GREP_OPTIONS POSIXLY_CORRECT PWD GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR \
    GIT_GRAFT_FILE GIT_SHALLOW_FILE GIT_TRACE* MAGIC RANDOM SRANDOM OPTIND HISTCMD";

/// The value is a program.
const PROGRAMS: &str = "PAGER *_PAGER MANPAGER EDITOR *_EDITOR VISUAL BROWSER SHELL *_ASKPASS LESSOPEN \
    GIT_EXTERNAL_DIFF GIT_SSH GIT_SSH_COMMAND GIT_PROXY_COMMAND PROMPT_COMMAND CC CXX RUSTC RUSTDOC \
    *RUSTC*_WRAPPER CARGO_BUILD_RUSTC CARGO_TARGET_*_RUNNER CARGO_TARGET_*_LINKER npm_config_script_shell \
    NPM_CONFIG_SCRIPT_SHELL";

/// The value is a list of options, and these among them load code.
const OPTION_LISTS: &[(&str, &[&str])] = &[
    ("NODE_OPTIONS", &["--require", "-r ", "--import", "loader"]),
    ("RUSTFLAGS", &["link"]),
    ("GOFLAGS", &["exec"]),
    ("JAVA_TOOL_OPTIONS", &["agent"]),
];

const HARMLESS_PROGRAMS: &[&str] =
    &["", ":", "true", "cat", "less", "gcc", "g++", "clang", "clang++"];

/// A name is a secret's if one of its words ends like this, as in `PGPASSWORD` or `apiKey`.
const SECRET_ENDINGS: &str = "key keys token tokens secret secrets password passwd passphrase pass \
    credential credentials creds cookie auth authorization dsn jwt salt webhook";
/// Or is one of these.
const SECRET_WORDS: &str =
    "pat pw pwd sk private session signature bearer proxy mnemonic connection";
/// An address of one of these usually holds a password.
const SERVICES: &str = "database db postgres postgresql pg mysql redis mongo mongodb amqp rabbitmq broker \
    smtp jdbc datasource index registry elasticsearch cloudinary";
/// These last words say where a secret is, or something about it.
const HARMLESS_ENDINGS: &str = "file path dir home sock socket pid type name";

pub(crate) fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = Vec::from_iter(name.split('_').map(|word| word.trim_end_matches(char::is_numeric)));
    let has = |list: &str| words.iter().any(|word| list.split(' ').any(|item| item == *word));
    let last = words.last().copied().unwrap_or_default();
    if matches!(name.as_str(), "pwd" | "no_proxy")
        || HARMLESS_ENDINGS.split(' ').any(|it| it == last)
    {
        return false;
    }
    words.iter().any(|word| SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending)))
        || has(SECRET_WORDS)
        || (has("url uri") && has(SERVICES))
}

/// Whether setting `name` makes later commands run something that their words do not show.
pub(crate) fn changes_what_runs(name: &str, value: &str) -> bool {
    let listed =
        |list: &str| list.split_whitespace().any(|pattern| wildcard::matches(pattern, name));
    let loads = |options: &[&str]| {
        value.contains('$') || options.iter().any(|option| value.contains(option))
    };
    listed(LOADERS)
        || (listed(PROGRAMS) && !is_harmless_program(value))
        || OPTION_LISTS.iter().any(|(variable, options)| *variable == name && loads(options))
}

pub(crate) fn only_styles_output(name: &str) -> bool {
    STYLES.split_whitespace().any(|listed| listed == name)
}

pub(super) fn is_harmless_program(value: &str) -> bool {
    HARMLESS_PROGRAMS.contains(&value)
}
