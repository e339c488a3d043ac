//! Environment variables that change what a command runs.

use crate::rules::wildcard;

/// Any value changes which code is found or loaded.
const LOADERS: &str = "PATH HOME CDPATH GLOBIGNORE BASH_ENV BASHOPTS SHELLOPTS PS4 ZDOTDIR XDG_CONFIG_HOME \
    BASH_FUNC_* BASH_CMDS BASH_ALIASES LD_* DYLD_* GCONV_PATH GIT_EXEC_PATH GIT_CONFIG* GIT_DIR GIT_TEMPLATE_DIR \
    PYTHONPATH PYTHONHOME PYTHONSTARTUP NODE_PATH PERL5LIB PERL5OPT RUBYLIB RUBYOPT CARGO_HOME \
    RIPGREP_CONFIG_PATH MAKEFILES";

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

pub(super) fn is_harmless_program(value: &str) -> bool {
    HARMLESS_PROGRAMS.contains(&value)
}
