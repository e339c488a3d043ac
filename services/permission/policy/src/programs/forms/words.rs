//! What words mean in most programs, and which files run by themselves.

use crate::wildcard;

/// Long options, without their dashes, that force or destroy. These are wildcard patterns.
pub(super) const RISKY_OPTIONS: &str = "force* yes assume-yes auto-approve noconfirm no-confirm \
    skip-confirm* confirm no-verify no-dry-run no-check hard delete* remove* purge* prune* destroy \
    drop reset kill overwrite clobber mirror insecure* privileged unsafe* dangerous* allow-dirty \
    no-preserve-root break-system-packages accept-data-loss global system admin prod production \
    exec execute eval apply push publish deploy show-token* with-decryption \
    node-options require loader extract-with basetemp";

/// Long options that turn a check into a change.
pub(super) const WRITING_OPTIONS: &str = "write fix fix-only autofix auto-correct* autocorrect* \
    in-place inplace update update-snapshot* updateSnapshot snapshot-update bless accept save out \
    output output-file output-dir out-file out-dir outfile outdir report-file";

/// Long options with which a program only looks.
pub(super) const LOOKING_OPTIONS: &str = "help version dry-run dryrun dry_run dry check check-only \
    diff list list-different noEmit no-run no-act noop what-if whatif preview simulate \
    collect-only readonly read-only verify-no-changes";

/// Long options that take no value.
pub(super) const SWITCHES: &str = "quiet silent verbose offline locked frozen no-pager no-color";

/// Verbs that destroy something, or reach beyond this machine.
const RISKY_VERBS: &str = "delete del destroy drop remove rm rmi rb purge prune wipe erase clear \
    clean reset truncate flush flushall flushdb nuke kill terminate stop shutdown reboot down \
    uninstall install revoke unpublish publish deprecate yank release deploy promote rollback push \
    apply migrate seed restore overwrite force merge transfer prod production exec execute eval";

/// Other verbs that change something.
const CHANGING_VERBS: &str = "create add new set put post send write update edit patch replace \
    modify change rename move mv copy cp sync upload import attach detach enable disable start \
    restart reload run rerun invoke trigger cancel close reopen lock unlock approve archive scale \
    resize upgrade rotate unset undo drain cordon uncordon taint label annotate expose login logout \
    ssh scp tag untag mask unmask use switch fork ready review comment insert upsert save submit";

/// Verbs that only read.
const READING_VERBS: &str = "get list ls show view describe inspect read find lookup";

/// Subcommands that only read in most programs, but name a group of subcommands in some.
pub(super) const READING_NOUNS: &str =
    "status log logs ps search info diff history top explain version checks stats events watch";

/// Nouns whose reading shows a credential.
const SECRET_NOUNS: &str = "secret secrets credential credentials token tokens password keys";

/// Scripts that by custom build or check a project, and do no more with other arguments.
pub(crate) const CHECKING_TASKS: &str = "test tests lint check typecheck build fmt format bench";

/// What other programs run without being asked to: git's own files and hooks, CI, editors' tasks,
/// shells' startup files. These are wildcard patterns for one name in a path, in lower case.
const SELF_RUNNING: &str = ".git *.git .gitconfig .gitattributes .gitmodules .hg .jj .husky \
    .githooks .hooks githooks git-hooks pre-commit pre-push pre-rebase pre-merge-commit commit-msg \
    prepare-commit-msg post-commit post-checkout post-merge post-rewrite .pre-commit-config.y*ml \
    lefthook*.y*ml .lefthook* .lintstagedrc* .gitlab-ci.yml .circleci .buildkite .travis.yml \
    jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml .vscode .idea .devcontainer* .envrc \
    .direnv mise.toml mise.*.toml .mise* .npmrc .yarnrc* .pnpmfile.cjs .bashrc .bash_* .profile \
    .zshrc .zshenv .zprofile .zlogin config.fish authorized_keys crontab crontabs cron.* \
    launchagents launchdaemons sitecustomize.py usercustomize.py";

/// The same, where it takes two names to tell.
const SELF_RUNNING_BELOW: &[(&str, &str)] = &[
    (".github", "workflows actions"),
    (".cargo", "config config.toml bin"),
    (".config", "autostart systemd git fish"),
    (".local", "bin"),
    ("node_modules", ".bin"),
    ("site-packages", "*.pth"),
];

pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}

pub(super) fn fits(patterns: &str, word: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| wildcard::matches(pattern, word))
}

/// The words within a name such as `db:drop`, `delete-bucket` or `deleteRepo`, in lower case.
pub(crate) fn within(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len());
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        after_lower = letter.is_ascii_lowercase();
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub(crate) fn is_risky_verb(word: &str) -> bool {
    listed(RISKY_VERBS, word)
}

pub(crate) fn is_changing_verb(word: &str) -> bool {
    is_risky_verb(word) || listed(CHANGING_VERBS, word)
}

pub(crate) fn is_reading_verb(word: &str) -> bool {
    listed(READING_VERBS, word)
}

pub(crate) fn is_secret_noun(word: &str) -> bool {
    listed(SECRET_NOUNS, word)
}

/// Whether the shell may compute some of `word`. A `$` at a regular expression's end is plain.
pub(crate) fn is_computed(word: &str) -> bool {
    let starts_value = |next: char| next.is_alphanumeric() || "_{(…@*#?!-".contains(next);
    word.split('$').skip(1).any(|after| after.starts_with(starts_value))
}

/// Whether what is written at `path` may later run without anyone starting it.
pub(crate) fn runs_by_itself(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let names = || path.split('/').filter(|name| !matches!(*name, "" | "."));
    let is_pair = |(outer, inner)| {
        SELF_RUNNING_BELOW.iter().any(|(name, below)| *name == outer && fits(below, inner))
    };
    names().any(|name| fits(SELF_RUNNING, name)) || names().zip(names().skip(1)).any(is_pair)
}
