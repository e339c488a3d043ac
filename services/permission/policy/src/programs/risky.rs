//! Commands that say that they publish or discard something, or need more rights than the agent's.

use std::sync::LazyLock;

use super::forms::words::{CHECKING_TASKS, is_reading_verb, listed, within};
use super::forms::{Form, spellings};
use super::harmless::git_subcommand;
use super::line::{Item, Line};
use super::{Operands, needs_sign_in, unwrap_command};
use crate::paths;

/// They run a command as another user, or in another root.
const PRIVILEGED: &str = "sudo doas pkexec run0 su runuser chroot nsenter systemd-run";

const PUBLISHING_VERBS: &str = "push publish unpublish deploy undeploy release upload";
/// After one of these, a word such as `push` is the name of a test, a package or an item.
const LOCAL_VERBS: &str = "install add create search help assemble compile";
/// A subcommand or a task is among the first few operands.
const VERB_REACH: usize = 3;
/// These run every task that they are given.
const TASK_RUNNERS: &str = "make gmake just task mage mvn mvnw gradle gradlew ant sbt lein rake \
    invoke inv grunt gulp turbo run-s run-p npm-run-all";
/// These also run a package's program by its name.
const PACKAGE_MANAGERS: &str = "pnpm yarn bun";

/// Commands that change another machine without a publishing verb. Commas separate them, and `|`
/// the choices for one word.
static PUBLISHERS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let list = "gh-pages|goreleaser|surge|ansible|ansible-playbook, mkdocs gh-deploy, \
        git svn dcommit|set-tree|branch|tag, git p4 submit, git subtree|lfs push, \
        gt submit|ss|merge, arc land, \
        rclone sync|bisync|copy|copyto|move|moveto|delete|deletefile|purge|rmdir|rmdirs";
    spellings(list).collect()
});
/// Commands that empty a database, in the same notation.
static DISCARDERS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let list = "dropdb|dropuser, mysqladmin drop, prisma migrate reset, supabase db reset, \
        rails|rake|sequelize|sequelize-cli db:drop|db:reset|db:purge, mix ecto.drop|ecto.reset, \
        sqlx|diesel database drop|reset, typeorm schema:drop, flyway clean, \
        php artisan migrate:fresh|migrate:reset|db:wipe, redis-cli flushall|flushdb|FLUSHALL|FLUSHDB";
    spellings(list).collect()
});

const INTERPRETERS: &str = "sh bash zsh node bun deno tsx ts-node python python3 ruby";

/// The options with which `curl` or `wget` sends something.
const SENDING: &str = "-d -F -T --data --data-raw --data-binary --data-urlencode --json --form \
    --upload-file --post-data --post-file";
const CHANGING_METHODS: &str = "POST PUT PATCH DELETE";
const LOOPBACK: &[&str] = &["localhost", "127.0.0.1", "[::1]"];

/// Directories that a build makes again.
const DISPOSABLE: &str = "node_modules dist build out target coverage .cache .next .nuxt .turbo \
    .parcel-cache .svelte-kit __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox";

/// These change git's settings, which are read-only in the sandbox.
const GIT_SETTING_UP: &str = "config remote submodule worktree";

pub(crate) fn is_privileged(words: &[String]) -> bool {
    words.first().is_some_and(|program| listed(PRIVILEGED, paths::basename(program)))
}

/// Whether `unlessRisky` keeps the command's ask. A wrapper leaves that to the command within it.
pub(crate) fn is_risky(words: &[String]) -> bool {
    let texts = Vec::from_iter(words.iter().map(String::as_str));
    let line = Line::split(texts.iter().copied());
    match line.name {
        "git" => needs_sign_in(words) || Form::of(words).is_risky || is_among(&PUBLISHERS, &line),
        "rm" => {
            let is_disposable = |path: &str| listed(DISPOSABLE, paths::basename(path));
            line.options().any(|option| listed("-r -R", option) || option.starts_with("--r"))
                && !line.operands().all(|word| is_disposable(word.text))
        }
        _ if unwrap_command(&texts).is_some() => false,
        _ => needs_sign_in(words) || publishes(&line, words) || is_among(&DISCARDERS, &line),
    }
}

/// Whether an approval would be of no use unless the command ran outside the sandbox.
pub(crate) fn fails_confined(words: &[String]) -> bool {
    let line = Line::split(words.iter().map(String::as_str));
    let sets_up = |subcommand| listed(GIT_SETTING_UP, subcommand) && Form::of(words).is_risky;
    (line.name == "git" && line.subcommand().is_some_and(sets_up)) || publishes(&line, words)
}

/// The lone operand of `git checkout`, which is a branch unless a file has that name.
pub(crate) fn checkout_operand(words: &[String]) -> Option<&str> {
    let (subcommand, rest) = git_subcommand(words)?.1.split_first()?;
    let is_checkout = subcommand == "checkout" && !rest.iter().any(|word| word == "-b");
    rest.iter().find(|word| is_checkout && !word.starts_with('-')).map(String::as_str)
}

fn publishes(line: &Line, words: &[String]) -> bool {
    let is_unknown =
        |row: &&super::Program| matches!(row.operands, Operands::Unknown | Operands::Names);
    match line.name {
        "curl" | "wget" | "http" | "https" | "xh" => sends(line, words),
        "rsync" => line.operands().any(|word| word.text.contains(':')),
        _ if line.options().any(|option| option == "--help") => false,
        _ if is_among(&PUBLISHERS, line) => true,
        _ => line.rows.last().is_some_and(is_unknown) && has_publishing_verb(line),
    }
}

/// The subcommands and operands.
fn plain_words<'a>(line: &Line<'a>) -> Vec<&'a str> {
    let words = line.items.iter().filter_map(|item| match item {
        Item::Subcommand(word) | Item::Operand { word, .. } => Some(word.text),
        Item::Option { .. } => None,
    });
    words.collect()
}

/// Whether it is one of `commands`. An option's value may come before the subcommand.
fn is_among(commands: &[String], line: &Line) -> bool {
    let words = plain_words(line);
    let (program, rest) = match words.split_first() {
        Some((first, rest)) if listed(PACKAGE_MANAGERS, line.name) => (*first, rest),
        _ => (line.name, words.as_slice()),
    };
    let program = program.split_once('@').map_or(program, |(name, _version)| name);
    let is_it = |command: &String| {
        let (mut wanted, mut rest) = (command.split(' '), rest.iter());
        wanted.next() == Some(program) && wanted.all(|wanted| rest.any(|word| *word == wanted))
    };
    commands.iter().any(is_it) && !line.options().any(|it| listed("--help --version", it))
}

fn has_publishing_verb(line: &Line) -> bool {
    let is_verb = |word: &String| listed(PUBLISHING_VERBS, word);
    let names_script = |path| within(paths::basename(path)).first().is_some_and(is_verb);
    let operands = plain_words(line).into_iter();
    let script = operands.clone().find(|word| *word != "run");
    if within(line.name).iter().any(is_verb)
        || (listed(INTERPRETERS, line.name) && script.is_some_and(names_script))
    {
        return true;
    }
    // A path, a sentence or a build type such as `Release` is no subcommand.
    let is_name =
        |word: &&str| !word.contains(['/', '.', ' ']) && !word.starts_with(char::is_uppercase);
    let is_local = |word: &String| {
        listed(CHECKING_TASKS, word) || listed(LOCAL_VERBS, word) || is_reading_verb(word)
    };
    if listed(TASK_RUNNERS, line.name) {
        let tasks = operands.filter(is_name).map(within);
        let others = tasks.filter(|task| !task.first().is_some_and(is_local));
        return others.flatten().any(|word| is_verb(&word));
    }
    let names = operands.take(VERB_REACH).filter(is_name).map(within);
    names
        .take_while(|name| !name.first().is_some_and(is_local))
        .flatten()
        .any(|word| is_verb(&word))
}

/// Whether a request changes something on another machine.
fn sends(line: &Line, words: &[String]) -> bool {
    let names_method = |word: &String| {
        let method = word.trim_start_matches("-X").rsplit('=').next().unwrap_or(word);
        listed(CHANGING_METHODS, &method.to_ascii_uppercase())
    };
    let is_loopback = |word: &String| {
        let address = word.split_once("://").map_or(word.as_str(), |(_, address)| address);
        let mut rests = LOOPBACK.iter().filter_map(|host| address.strip_prefix(host));
        rests.any(|rest| rest.is_empty() || rest.starts_with([':', '/']))
    };
    let is_remote =
        |word: &String| word.starts_with("http") && word.contains("://") && !is_loopback(word);
    (line.options().any(|option| listed(SENDING, option)) || words.iter().any(names_method))
        && (words.iter().any(is_remote) || !words.iter().any(is_loopback))
}
