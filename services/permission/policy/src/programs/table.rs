//! What programs do with their operands and options. A program that is not here is evaluated
//! cautiously: any word may be a path, read or written.

use super::Operands::{self, *};
use super::Role::{
    self, Code, Destination, Directory, Filter, Flag, Harmless, InPlace, List, NamedFile, NoScript,
    Pair, Path, Reconfigures, Runs, Script, ScriptFile, Setting,
};
use super::search_table;
use crate::access::Access::{self, Edit, Inspect, Read, Stage, Write};

/// Names separated by commas, the kind of operands, and options by role.
type Row = (&'static str, Operands, &'static [(Role, &'static str)]);

const TEXT: Role = Role::Text;
const READS: Role = Path(Read);
const WRITES: Role = Path(Write);
const USES: Role = Path(Access::Unknown);
const PROSE: (Role, &str) = (TEXT, "--message --title --body --notes --exclude --ignore --filter");
const FILE_TESTS: &str = "-b -c -d -e -f -g -h -k -p -r -s -u -w -x -G -L -N -O -S -nt -ot -ef";

#[rustfmt::skip]
pub(super) const PROGRAMS: &[Row] = &[
    ("", Unknown, &[PROSE]),

    // The shell's own, and others that open no file.
    ("echo, printf, :, true, false, pwd, exit, return, break, continue, shift, set, unset, read, \
      wait, sleep, seq, tr, expr, let, kill, pkill, pgrep, type, which, basename, dirname, yes, \
      uname, whoami, id, umask, ulimit, getopts, trap, eval, alias, cd, pushd, popd, export, \
      declare, typeset, local, readonly, env, printenv, nproc, hostname", Text, &[]),
    ("test, [, [[", Text, &[(Path(Inspect), FILE_TESTS)]),
    ("date", Text, &[(READS, "-f --file"), (Path(Inspect), "-r --reference"), (TEXT, "-d --date")]),
    ("hash, enable", Text, &[(Runs, "-p -f")]),
    ("mapfile, readarray", Text, &[(Runs, "-C")]),
    ("shopt", Text, &[(Reconfigures, "dotglob nullglob nocaseglob expand_aliases cdable_vars lastpipe")]),

    // Readers.
    ("cat, tac, rev, md5sum, sha1sum, sha256sum, sha512sum, shasum, cksum, zcat, less, more, \
      bat, comm, cmp, source, .", Paths(Read), &[]),
    ("head, tail", Paths(Read), &[(TEXT, "-n -c --lines --bytes --pid")]),
    ("wc", Paths(Read), &[(READS, "--files0-from")]),
    ("cut, paste, nl", Paths(Read), &[(TEXT, "-d -f -c -b --delimiter --delimiters --fields --output-delimiter")]),
    ("od, hexdump, strings, column, fold", Paths(Read), &[]),
    ("base64", Paths(Read), &[(TEXT, "-w"), (WRITES, "-o --output")]),
    ("diff", Paths(Read), &[
        (TEXT, "-x --exclude -I --ignore-matching-lines -U -C -L --label -W"),
        (READS, "-X --exclude-from --from-file --to-file"),
    ]),
    ("sort", Paths(Read), &[
        (TEXT, "-k -t -S --key --field-separator"), (READS, "--random-source"), (List, "--files0-from"),
        (WRITES, "-o --output -T --temporary-directory"), (Runs, "--compress-program"),
    ]),
    ("uniq", InputThenOutput, &[(TEXT, "-f -s -w")]),
    ("xxd", InputThenOutput, &[(TEXT, "-c -g -l -s")]),
    ("ls", PathsOrHere(Inspect), &[(TEXT, "-I --ignore --hide --time-style")]),
    ("du", PathsOrHere(Inspect), &[(TEXT, "-d --max-depth --exclude"), (READS, "--files0-from -X --exclude-from")]),
    ("tree", PathsOrHere(Inspect), &[
        (TEXT, "-L -I -H -T"), (Filter, "-P"), (WRITES, "-o"), (READS, "--hintro --houtro --infofile --gitfile"),
        (List, "--fromfile --fromtabfile"),
    ]),
    ("stat", Paths(Inspect), &[(TEXT, "-c --format --printf")]),
    ("realpath, readlink, df", Paths(Inspect), &[]),
    ("file", Paths(Inspect), &[(READS, "-f --files-from -m --magic-file -M")]),

    // Searches and filters.
    ("grep, egrep, fgrep, zgrep", Search(Read), &[
        (Script, "-e --regexp"), (ScriptFile, "-f --file"), (Filter, "--include"), (READS, "--exclude-from"),
        (TEXT, "-A -B -C -m -d -D --after-context --before-context --context --max-count --exclude \
                --exclude-dir --label --directories --devices --binary-files --group-separator"),
        (Flag, search_table::GREP_FLAGS),
    ]),
    ("rg", Search(Read), &[
        (Script, "-e --regexp"), (ScriptFile, "-f --file"), (NoScript, "--files"),
        (Filter, "-g --glob --iglob"), (READS, "--ignore-file"), (Runs, "--pre --hostname-bin"),
        (TEXT, "-A -B -C -m -M -d -j -t -T -r -E --after-context --before-context --context --max-count \
                --max-columns --max-depth --max-filesize --threads --type --type-not --type-add --replace \
                --encoding --color --colors --sort --sortr --engine --path-separator --maxdepth --pre-glob \
                --context-separator --field-context-separator --field-match-separator --hyperlink-format"),
        (Flag, search_table::RIPGREP_FLAGS),
    ]),
    ("ag, ack", Search(Read), &[(TEXT, "-m -G --ignore --ignore-dir")]),
    ("fd, fdfind", Search(Inspect), &[
        (TEXT, "-e -t -d -E -S -j -c --extension --type --max-depth --exclude --size --changed-within"),
        (Directory, "--base-directory"), (Path(Inspect), "--search-path"), (READS, "--ignore-file"),
    ]),
    ("sed, gsed", ScriptThen(Read), &[
        (Script, "-e --expression"), (ScriptFile, "-f --file"), (InPlace, "-i -I --in-place"),
        (TEXT, "-l --line-length"),
    ]),
    ("awk, gawk, mawk", ScriptThen(Read), &[
        (Script, "-e --source"), (ScriptFile, "-f --file"), (TEXT, "-F -v --field-separator --assign"),
        (InPlace, "-i --include"),
    ]),
    ("jq, yq", ScriptThen(Read), &[
        (ScriptFile, "-f --from-file"), (Pair, "--arg --argjson"), (NamedFile, "--slurpfile --rawfile"),
        (TEXT, "--indent -L --library-path"), (List, "--run-tests"), (InPlace, "-i --inplace"),
    ]),

    // Writers.
    ("rm, rmdir, unlink, shred, tee", Paths(Write), &[]),
    ("mkdir", Paths(Write), &[(TEXT, "-m --mode")]),
    ("touch, truncate", Paths(Write), &[(TEXT, "-d -t -s --date --size"), (Path(Inspect), "-r --reference")]),
    ("chmod, chown, chgrp", ScriptThen(Write), &[(ScriptFile, "--reference"), (NoScript, "-x -w -r")]),
    ("cp, ln, install", Transfer(Read), &[(Destination, "-t --target-directory"), (TEXT, "-m -o -g -S")]),
    ("mv", Transfer(Edit), &[(Destination, "-t --target-directory")]),
    ("rsync, scp", Transfer(Read), &[(TEXT, "-e --exclude --filter"), (Filter, "--include")]),
    ("dd", Unknown, &[(READS, "if="), (WRITES, "of=")]),
    ("tar", Unknown, &[PROSE, (USES, "-f --file"), (Directory, "-C --directory"),
        (Runs, "--to-command --checkpoint-action")]),
    ("curl", Unknown, &[
        (WRITES, "-o --output -D --dump-header"), (READS, "-T --upload-file -K --config"),
        (TEXT, "-X --request -A --user-agent -w --write-out"),
    ]),
    ("wget", Unknown, &[(WRITES, "-O --output-document -P")]),
    ("sd", Replacement, &[(TEXT, "-f --flags -n --max-replacements")]),
    ("zip", Unknown, &[(TEXT, "-x --exclude")]),
    ("openssl", Unknown, &[(TEXT, "-subj -addext"), (WRITES, "-out -keyout")]),

    // Interpreters.
    ("perl, ruby", Unknown, &[(InPlace, "-i"), (Code, "-e")]),
    ("python, python3", Unknown, &[PROSE, (Code, "-c"), (TEXT, "-m")]),
    ("node", Unknown, &[PROSE, (Code, "-e -p --eval --print")]),

    // git: global options, then its subcommands.
    ("git", Unknown, &[
        (Directory, "-C"), (Setting, "-c --config-env"), (USES, "--git-dir --work-tree"), (TEXT, "--namespace"),
        (Harmless, "-P --no-pager --no-optional-locks"), (Flag, "-p --paginate --bare"), (Runs, "--exec-path"),
    ]),
    ("git *", Unknown, &[PROSE]),
    ("git diff, git show, git log, git rev-list, git diff-tree, git range-diff", Paths(Read), &[
        (WRITES, "--output"),
        (TEXT, "-S -G -n --grep --author --committer --since --until --after --before --format --date --exclude \
                -I -l --ignore-matching-lines --diff-filter --diff-algorithm --src-prefix --dst-prefix \
                --line-prefix --stat-width --stat-name-width --stat-graph-width --stat-count --anchored \
                --inter-hunk-context --word-diff-regex --skip-to --rotate-to --find-object --max-depth \
                --ws-error-highlight --color-moved-ws --output-indicator-new --output-indicator-old \
                --output-indicator-context"),
        (READS, "-O"),
    ]),
    ("git blame, git shortlog, git cat-file, git reflog, git show-branch", Paths(Read), &[
        (WRITES, "--output"), (READS, "--contents -S --ignore-revs-file"),
        (TEXT, "--grep --author --since --until --after --before --format --date"),
    ]),
    ("git status, git ls-files, git ls-tree, git rev-parse, git merge-base, git describe, git check-ignore, \
      git check-attr, git show-ref, git for-each-ref", Paths(Inspect), &[(TEXT, "-x --exclude --match")]),
    ("git grep", ScriptThen(Read), &[
        (Script, "-e"), (ScriptFile, "-f"), (TEXT, "-A -B -C -m"), (Runs, "-O --open-files-in-pager"),
    ]),
    ("git add", Paths(Stage), &[(READS, "--pathspec-from-file")]),
    ("git commit", Paths(Read), &[
        (TEXT, "-m --message -c -C --author --date --trailer --fixup --squash"), (READS, "-F --file -t --template"),
    ]),
    ("git tag, git merge, git stash, git notes", Names, &[
        (TEXT, "-m --message"), (READS, "-F --file"), (WRITES, "--output"),
    ]),
    ("git push, git fetch, git pull", Names, &[
        (TEXT, "-o --push-option"), (Runs, "--upload-pack --receive-pack --exec"),
    ]),
    ("git branch, git checkout, git switch, git reset, git remote, git cherry-pick", Names, &[]),
    ("git rebase", Names, &[(Runs, "-x --exec")]),
    ("git submodule, git bisect", Unknown, &[(Reconfigures, "foreach run")]),
    ("git filter-branch", Names, &[
        (Runs, "--setup --env-filter --tree-filter --index-filter --parent-filter --msg-filter --commit-filter"),
    ]),
    ("git clean", Unknown, &[(TEXT, "-e --exclude")]),
    ("git rm, git mv, git restore", Paths(Write), &[(TEXT, "-s --source")]),

    // Build tools and services.
    ("cargo", Names, &[
        (Directory, "-C"), (Setting, "--config"), (TEXT, "-Z --color -p --package --features --skip"),
        (Flag, "-q --quiet -v --verbose --offline --locked --frozen"),
    ]),
    ("npm, pnpm, yarn, bun", Names, &[
        (USES, "--prefix -C --dir --cwd"), (TEXT, "--filter -m --message"), (Runs, "--script-shell"),
        (Flag, "-s --silent -g --global -y --yes"),
    ]),
    ("make, gmake, just", Names, &[(Directory, "-C --directory"), (USES, "-f --file")]),
    ("go", Names, &[(Directory, "-C"), (TEXT, "-run -bench -skip"), (WRITES, "-o"), (Runs, "-exec -toolexec --exec --toolexec")]),
    ("docker, podman", Names, &[(TEXT, "-H --host --context --log-level --format --name --workdir")]),
    ("kubectl, helm", Names, &[(TEXT, "-n --namespace --context --cluster --user -l --selector -o --output")]),
    ("gh", Names, &[PROSE, (TEXT, "-R --repo -t -b -q --jq --search"), (READS, "--body-file --input")]),
    ("gh api", Text, &[(READS, "--input"), (Role::Field, "-F --field")]),
    ("terraform, tofu", Names, &[(Directory, "-chdir")]),
    ("aws, gcloud, az, pip, pip3, uv, brew, apt, apt-get, systemctl, rustup, byleave", Names, &[PROSE]),
];

/// Subcommands that only name their paths, with one of the first options and no others than these.
pub(super) const GIT_NAMES_ONLY: &[(&str, &str, &str)] = &[
    (
        "log",
        "",
        "--oneline --all --follow --stat --name-only --name-status --format --diff-filter -n -1 -5",
    ),
    ("diff", "--name-only --name-status --stat --quiet", "--cached --staged"),
    ("rm", "--cached", "-r -q --quiet --ignore-unmatch"),
];

pub(super) const WITH_SUBCOMMANDS: &str = "git cargo npm pnpm yarn bun go docker podman kubectl helm gh \
    terraform tofu aws gcloud az pip pip3 uv brew apt apt-get systemctl rustup byleave";

/// Programs whose writes bring no content of the agent's own.
pub(super) const SETTING_UP: &str = "cp install ln mv touch chmod mkdir";

pub(super) const WITH_WORD_OPTIONS: &str = "go openssl terraform tofu test [ [[";

/// Groups of options or subcommands that mean the same, so that a deny on one holds for all.
pub(super) const SYNONYMS: &[(&str, &str)] = &[
    ("rm", "-r -R --recursive, -f --force"),
    ("cp", "-r -R --recursive, -f --force"),
    ("chmod", "-R --recursive"),
    ("chown", "-R --recursive"),
    ("sed", "-i --in-place"),
    ("curl", "-X --request, -d --data, -k --insecure"),
    ("git push", "-f --force, -d --delete"),
    ("git clean", "-f --force"),
    ("git reset", "--hard"),
    ("git commit", "-n --no-verify, -a --all, -m --message, --amend"),
    ("git checkout", "-f --force"),
    ("git branch", "-d --delete, -f --force, --no-list"),
    ("git tag", "-d --delete, -f --force, --no-points-at"),
    ("git restore", "-W --worktree"),
    ("date", "-s --set"),
    ("file", "-C --compile"),
    ("npm", "install i add, uninstall remove rm un, run run-script, -g --global"),
    ("pnpm", "install i, remove rm uninstall, -g --global"),
    ("kubectl", "-n --namespace"),
];

/// Settings whose value is a program, as wildcard patterns in lower case.
pub(super) const RUNNING_SETTINGS: &str = "alias.* *pager* *editor *command *cmd *.hookspath *.fsmonitor \
    *.external *.textconv *.helper *.askpass *.program filter.* include* *.runner *.linker *rustc*";

pub(super) const EVALUATING_BUILTINS: &[&str] = &[
    "test", "[", "[[", "printf", "let", "read", "unset", "declare", "typeset", "local", "export",
    "readonly",
];
