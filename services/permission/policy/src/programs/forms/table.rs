//! The forms of programs and their subcommands. What is not here is remembered only exactly.

use super::Rest::*;
use super::Row;

const UNKNOWN: Row = Row {
    names: "",
    rest: Unknown,
    valued: "",
    switches: "",
    risky: "",
    closed: false,
    writing: "",
    looking: "",
    code: "",
    risky_operands: "",
    most_operands: usize::MAX,
};
/// Every program without a row.
pub(super) const OTHER: Row = Row { risky: "-f -y", ..UNKNOWN };
const READS: Row = Row { rest: Reads, ..UNKNOWN };
const ANY: Row = Row { rest: Any, ..UNKNOWN };
const FILES: Row = Row { rest: Files, ..UNKNOWN };
const VERBS: Row = Row { rest: Verbs, ..UNKNOWN };
const DESTRUCTIVE: Row = Row { rest: Destructive, ..OTHER };
const SCRIPT: Row = Row { rest: Script, ..UNKNOWN };
const COMMAND: Row = Row { rest: Command, ..UNKNOWN };
/// A client whose statements come by an option, or else on standard input.
const CLIENT: Row = Row { rest: Statements(usize::MAX), ..UNKNOWN };

/// Operands that stand for a whole tree.
const SWEEPING: &str = ". ./ .. ../ / ~";
const NPM_VALUED: &str = "--prefix -C --dir --cwd --filter -F --workspace";
const KUBE_VALUED: &str =
    "-n --namespace --context --kube-context --cluster -l --selector -o --output -c --container";
const COMPOSE_VALUED: &str = "-f --file -p --project-name --profile --env-file";
const CONTAINER_VALUED: &str =
    "-e --env -u --user -w --workdir -v --volume -p --name --network --platform";

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    // Programs that only read or print.
    Row { names: "cat|tac|head|tail|wc|ls|du|df|stat|file|nl|cut|paste|tr|rev|comm|cmp|diff|od|hexdump|strings, \
        column|fold|grep|egrep|fgrep|zgrep|zcat|jq|echo|printf|pwd|cd|pushd|popd|true|false|test|[|[[|sleep|seq, \
        basename|dirname|realpath|readlink|which|type|uname|whoami|id|uptime|free|nproc|ps|pgrep|lsof|cloc|tokei, \
        md5sum|sha1sum|sha256sum|sha512sum|shasum|cksum|shellcheck|hadolint|yamllint", ..READS },
    Row { names: "actionlint", risky: "-shellcheck -pyflakes -init-config", ..READS },
    Row { names: "rg", risky: "--pre --hostname-bin", switches: "--pretty", ..READS },
    Row { names: "sort|tree|base64", writing: "-o --output", valued: "-o --output", ..READS },
    Row { names: "uniq|xxd", valued: "-f -s -w -c -g -l", most_operands: 1, ..ANY },
    Row { names: "yq", writing: "-i --inplace", ..FILES },
    Row { names: "find", risky: "-delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls",
        valued: "-name -iname -path -ipath -regex -newer", ..READS },
    Row { names: "fd|fdfind", risky: "-x -X --exec --exec-batch", valued: "-e -t -d -E", switches: "--exclude", ..READS },
    Row { names: "date", risky: "-s --set", valued: "-d --date -r -f", risky_operands: "0* 1*", ..READS },

    // Files and processes.
    Row { names: "touch|mkdir|rmdir", ..FILES },
    Row { names: "tee", looking: "-a --append", ..FILES },
    Row { names: "rm|unlink", risky: "-r -R -f --recursive --force", looking: "-i", risky_operands: SWEEPING, ..FILES },
    Row { names: "mv", risky: "-f --force -t --target-directory", looking: "-n --no-clobber -i", ..FILES },
    Row { names: "cp", risky: "-f --force --remove-destination -t --target-directory -s -l",
        writing: "-r -R -a --recursive --archive", looking: "-n --no-clobber -i", ..FILES },
    Row { names: "chmod", rest: Target, risky: "-R --recursive --reference",
        risky_operands: "777 0777 666 0666 1777 2??? 4??? 6??? *+s *+?s *+??s a+*w* o+*w* a=*w* o=*w*", ..UNKNOWN },
    Row { names: "chown|chgrp", risky: "-R --recursive", ..DESTRUCTIVE },
    Row { names: "ln", risky: "-f --force", ..UNKNOWN },
    Row { names: "dd|shred|truncate|mkfs|wipefs|dropdb|dropuser|pg_restore|shutdown|reboot|crontab", ..DESTRUCTIVE },
    Row { names: "kill", risky: "-9 -KILL -SIGKILL -s -n --signal -1", risky_operands: "0 1", ..UNKNOWN },
    Row { names: "pkill|killall", risky: "-9 -KILL -SIGKILL -s --signal -f -u", ..DESTRUCTIVE },
    Row { names: "tar|gtar|bsdtar", writing: "-x -c -r -u --extract --get --create --append",
        risky: "-P -I --absolute-names --use-compress-program", risky_operands: "x x?f xf x??f c?f cf c??f", ..UNKNOWN },
    Row { names: "unzip", risky: "-o", ..UNKNOWN },
    Row { names: "rsync|scp", risky: "-e --rsh --rsync-path --del -S -o", risky_operands: "*:*", ..UNKNOWN },
    Row { names: "patch", code: "-i --input", ..CLIENT },

    // Interpreters.
    Row { names: "awk|gawk|mawk|nawk", rest: Awk, valued: "-F -v", code: "-f --file -e --source", closed: true, ..UNKNOWN },
    Row { names: "sed|gsed", rest: Sed, writing: "-i -I --in-place", code: "-e -f --expression --file",
        valued: "-l --line-length", switches: "-n -E -r -s -u -z", ..UNKNOWN },
    Row { names: "python|pypy", code: "-c", risky: "-i", valued: "-W -X", switches: "-u -B -O -I -E -s -q",
        looking: "-V -h", ..SCRIPT },
    Row { names: "node|nodejs|tsx|ts-node", code: "-e -p -pe --eval --print", looking: "-v -h --test",
        risky: "-r --require --import --loader -i", valued: "-r --require --import --loader", ..SCRIPT },
    Row { names: "perl|ruby|lua|luajit|Rscript|julia|osascript|elixir|groovy", code: "-e -E",
        writing: "-i", looking: "-v", ..SCRIPT },
    Row { names: "php", code: "-r", looking: "-v", ..SCRIPT },
    Row { names: "sh|bash|dash|ash|zsh|ksh|fish|nu|pwsh|powershell", code: "-c --command -Command",
        valued: "-o", switches: "-e -u -x -n", ..SCRIPT },
    Row { names: "source|.|java|expect|tclsh|swift", looking: "-version", ..SCRIPT },

    // Other machines and databases.
    Row { names: "ssh|mosh", rest: Remote(1), valued: "-p -i -l -o -F -J -L -R -D", switches: "-t -T -q -v -n -A -4 -6",
        looking: "-V -G", ..UNKNOWN },
    Row { names: "psql|pgcli", code: "-c --command -f --file", looking: "-l -V", ..CLIENT },
    Row { names: "mysql|mariadb|mycli|cqlsh", code: "-e --execute", valued: "-u -h -P -D", ..CLIENT },
    Row { names: "mongosh|mongo", code: "--eval -f --file", ..CLIENT },
    Row { names: "clickhouse-client|sqlcmd|snowsql", code: "-q -Q --query", ..CLIENT },
    Row { names: "sqlite3|sqlite|duckdb", rest: Statements(1), code: "-c -cmd -init", valued: "-separator",
        switches: "-header -column -json -csv -line -box -table -markdown -batch -readonly", ..UNKNOWN },
    Row { names: "redis-cli|valkey-cli", rest: Statements(0), valued: "-h -p -n -a -u", switches: "--raw --tls",
        code: "--eval", looking: "--scan", ..UNKNOWN },
    Row { names: "nc|ncat|netcat|telnet|socat|sftp|ftp|at|batch|ed|ex|irb|ipython", looking: "-z", ..CLIENT },
    Row { names: "curl", closed: true, writing: "-o --output -O --remote-name",
        valued: "-H --header -A --user-agent -m --max-time --connect-timeout --retry -w --write-out -o --output",
        switches: "-s -S -L -f -i -I -v --silent --show-error --location --fail --include --head --verbose --compressed",
        ..UNKNOWN },
    Row { names: "wget", closed: true, valued: "-O --output-document -T --timeout", switches: "-q --quiet -S --spider",
        ..UNKNOWN },
    Row { names: "http|https|xh", risky_operands: "POST PUT PATCH DELETE post put patch delete *=*", ..UNKNOWN },

    // git
    Row { names: "git", valued: "-C -c --git-dir --work-tree", risky: "-c --git-dir --work-tree",
        switches: "-P --no-optional-locks", ..UNKNOWN },
    Row { names: "git status|blame|shortlog|describe|rev-parse|rev-list|ls-files|ls-tree|merge-base|cat-file, \
        git check-ignore|check-attr|show-ref|for-each-ref|name-rev|count-objects|cherry|range-diff|diff-tree, \
        git stash list|show, git worktree list, git remote show|get-url, git reflog show, git submodule status, \
        git notes list|show", ..READS },
    Row { names: "git diff|log|show", writing: "--output", valued: "--output", ..READS },
    Row { names: "git grep", risky: "-O --open-files-in-pager", valued: "-e", ..READS },
    Row { names: "git ls-remote", risky: "-u --upload-pack", ..READS },
    Row { names: "git add", risky: "-f --force", looking: "-n", switches: "--update", ..ANY },
    Row { names: "git commit", risky: "-n --no-verify --amend", valued: "-m --message -F --file --author --trailer", ..ANY },
    Row { names: "git checkout", risky: "-- -f --force -B -p --patch --ours --theirs -m --merge --orphan --pathspec-from-file",
        valued: "-b", risky_operands: "*.* */ :*", most_operands: 1, ..ANY },
    Row { names: "git switch", risky: "-f --force -C --force-create --discard-changes --orphan", valued: "-c", ..ANY },
    Row { names: "git branch", closed: true, most_operands: 0, looking: "-l --list",
        valued: "--contains --no-contains --merged --no-merged --points-at --sort --format",
        switches: "-a -r -v --all --remotes --verbose --show-current --no-color", ..ANY },
    Row { names: "git tag", closed: true, most_operands: 0, looking: "-l --list", switches: "-n",
        valued: "--contains --no-contains --merged --no-merged --points-at --sort --format", ..ANY },
    Row { names: "git config", closed: true, most_operands: 1, risky_operands: "edit",
        looking: "--get --get-all --get-regexp -l --list",
        switches: "--local --global --system --show-origin --show-scope --bool --name-only", ..ANY },
    Row { names: "git config get|list", ..READS },
    Row { names: "git fetch|pull", risky: "-f --force -p --prune -P --prune-tags -u --update-head-ok --refmap",
        risky_operands: "+* *:*", ..ANY },
    Row { names: "git push", rest: Target, looking: "-n", switches: "-u --set-upstream", valued: "-o --push-option",
        risky: "-f --force --force-with-lease -d --delete --mirror --prune --all --branches --tags --no-verify \
            --no-dry-run --repo", risky_operands: "+* *:*", ..UNKNOWN },
    Row { names: "git merge|cherry-pick|revert", valued: "-m", switches: "--no-ff --no-edit",
        risky: "--abort --skip --quit -s --strategy -X --strategy-option --no-verify", ..ANY },
    Row { names: "git rebase", risky: "--abort --skip --onto --root -f -X -s --no-verify", ..UNKNOWN },
    Row { names: "git reset", risky: "--hard --merge --keep", risky_operands: "*~* *^* *@*", ..UNKNOWN },
    Row { names: "git rm|mv", risky: "-r -f --force", looking: "-n --cached", risky_operands: SWEEPING, ..FILES },
    Row { names: "git clean", risky: "-f --force -x -X -i --interactive --no-dry-run", ..DESTRUCTIVE },
    Row { names: "git restore|update-ref|filter-branch|filter-repo|gc|prune|replace|checkout-index|read-tree, \
        git reflog expire, git submodule deinit, git remote add|set-url|rename|set-head", ..DESTRUCTIVE },
    Row { names: "git stash|remote|reflog|submodule|notes|worktree", switches: "-v", ..OTHER },
    Row { names: "git stash push|save", valued: "-m --message", risky: "-a --all", ..ANY },
    Row { names: "git symbolic-ref", risky: "-d", switches: "--short -q", most_operands: 1, ..UNKNOWN },
    Row { names: "git apply|am", risky: "-R --reverse --abort --skip", ..SCRIPT },

    // Forges, clusters and clouds.
    Row { names: "gh|glab, gh|glab pr|mr|issue|run|release|repo|workflow|label", valued: "-R --repo --json -q --jq",
        risky: "-y -d -f", ..VERBS },
    Row { names: "gh search", ..READS },
    Row { names: "gh|glab auth", risky: "-t", ..VERBS },
    Row { names: "gh pr merge, glab mr merge", risky: "-d -y --auto", ..DESTRUCTIVE },
    Row { names: "gh pr|issue create|comment", valued: "-t --title -b --body -F --body-file -l --label -B --base -H --head",
        risky: "-R --repo --edit-last", risky_operands: "*://*", ..ANY },
    Row { names: "gh|glab api", rest: Target, closed: true, writing: "-H --header",
        valued: "-q --jq -t --template --cache -H --header", switches: "--paginate --slurp -i --include --silent",
        ..UNKNOWN },
    Row { names: "docker|podman|nerdctl", valued: "-H --host --context", risky: "-H --host --context", ..VERBS },
    Row { names: "docker|podman|nerdctl container|image|volume|network|system|buildx", writing: "-f -a --all --volumes",
        ..VERBS },
    Row { names: "docker|podman|nerdctl rm|rmi", risky: "-f -v --volumes", ..DESTRUCTIVE },
    Row { names: "docker|podman|nerdctl ps|images|logs|inspect", ..READS },
    Row { names: "docker|podman|nerdctl build, docker buildx build", valued: "-t --tag -f --file --build-arg --target",
        risky: "-o --output --secret --ssh --allow --network", risky_operands: "*://*", ..ANY },
    Row { names: "docker-compose|podman-compose, docker|podman compose", valued: COMPOSE_VALUED, ..VERBS },
    Row { names: "docker-compose|podman-compose up|build|pull, docker|podman compose up|build|pull",
        risky: "-V --renew-anon-volumes -y", ..ANY },
    Row { names: "docker-compose|podman-compose down|rm, docker|podman compose down|rm",
        risky: "-v --volumes --rmi -f", ..DESTRUCTIVE },
    Row { names: "docker|podman|nerdctl run|create, docker|podman container run", rest: Remote(0),
        valued: CONTAINER_VALUED, switches: "-i -t -d --rm", code: "--entrypoint",
        risky: "-v --volume --mount --cap-add --device --pid --network", ..UNKNOWN },
    Row { names: "docker|podman|nerdctl exec, docker|podman container exec, docker|podman compose exec|run, \
        docker-compose|podman-compose exec|run", rest: Remote(1), valued: CONTAINER_VALUED,
        switches: "-i -t -T -d --rm", code: "--entrypoint", ..UNKNOWN },
    Row { names: "kubectl|oc|helm", valued: KUBE_VALUED, switches: "-A --all-namespaces", risky: "--raw --flatten --as", ..VERBS },
    Row { names: "kubectl|oc delete", valued: KUBE_VALUED, risky: "--all -A --all-namespaces --now --grace-period",
        ..DESTRUCTIVE },
    Row { names: "kubectl|oc exec|run|debug", rest: Remote(1), valued: KUBE_VALUED, switches: "-i -t", ..UNKNOWN },
    Row { names: "helm template|lint", risky: "--post-renderer", writing: "--output-dir", ..ANY },
    Row { names: "terraform|tofu|terragrunt|pulumi|cdk", valued: "-chdir", ..VERBS },
    Row { names: "terraform|tofu|terragrunt plan|validate|fmt", writing: "-out", ..ANY },
    Row { names: "terraform|tofu|terragrunt init", risky: "-migrate-state -reconfigure -upgrade", ..UNKNOWN },
    Row { names: "pulumi up", ..DESTRUCTIVE },
    Row { names: "aws|gcloud|gsutil|az|doctl|fly|flyctl|heroku|vercel|netlify|wrangler|firebase|supabase|eksctl, \
        gcloud run|deploy", valued: "--profile --region --project --output --query --format",
        risky: "-y -q --quiet --recursive -r --endpoint-url", rest: Services, ..UNKNOWN },
    Row { names: "systemctl|launchctl|brew|apt|apt-get|dnf|yum|rustup|byleave", switches: "--user", risky: "-y -f", ..VERBS },

    // Package managers, and what they run.
    Row { names: "npm|pnpm|yarn", valued: NPM_VALUED, switches: "-s -r --recursive", risky: "-g -f", ..UNKNOWN },
    Row { names: "bun|deno", valued: NPM_VALUED, code: "-e --eval -p --print", risky: "-g -f", ..UNKNOWN },
    Row { names: "npm|pnpm|yarn|bun run|run-script, deno task, mise run|r, composer run|run-script", rest: Task,
        valued: NPM_VALUED, switches: "-s --if-present", writing: "-u", risky_operands: ":::", ..UNKNOWN },
    Row { names: "npm|pnpm|yarn|bun test|t, pnpm|yarn build|lint|check|typecheck, npm ci", writing: "-u", ..ANY },
    Row { names: "npm|pnpm|yarn ls|list|view|info|outdated|why|explain|search", ..READS },
    Row { names: "npm|pnpm|yarn audit|version", most_operands: 0, ..UNKNOWN },
    Row { names: "npm|pnpm|yarn|bun install|i|add|update|up, pip install, uv add, uv pip install, poetry add, \
        cargo add, go get", risky: "-g -f -U --registry -i --index-url --extra-index-url --git",
        valued: "-r --requirement", most_operands: 0, ..UNKNOWN },
    Row { names: "npx|pnpx|bunx|uvx, npm exec|x, pnpm|yarn exec|dlx, bun x, pipx run, uv tool run", code: "-c --call",
        valued: "-p --package --from --with --spec", risky: "-p --package --from --with --spec",
        switches: "-y --yes --no --no-install --bun", ..COMMAND },
    Row { names: "uv|poetry|pipenv|pdm|hatch|pixi run, bundle exec, mise exec|x", code: "-c --command",
        valued: "--with --python --group --extra --project --directory --package", risky: "--with",
        switches: "-q --no-sync", ..COMMAND },
    Row { names: "uv|poetry|pipenv|pdm|hatch|pixi|bundle|mise|composer|pip|pipx|dotnet, uv pip|tool", ..OTHER },
    Row { names: "pip list|show|freeze|check, uv pip list|show|freeze, uv tree, poetry show", ..READS },
    Row { names: "deno run, go run", risky: "-A --allow-all", ..SCRIPT },
    Row { names: "deno eval", rest: Statements(0), ..UNKNOWN },

    // Builds, tests and linters.
    Row { names: "cargo", valued: "-C -Z --color --config", switches: "-q -v", ..OTHER },
    Row { names: "cargo build|b|check|c|test|t|bench|doc|clippy|fmt|tree|metadata, cargo nextest run|list",
        valued: "-p --package --features --manifest-path", ..ANY },
    Row { names: "cargo nextest", ..UNKNOWN },
    Row { names: "go", valued: "-C", ..UNKNOWN },
    Row { names: "go build|test|vet|list|doc|version|fmt", risky: "-exec -toolexec -vettool", looking: "-n",
        valued: "-run -bench -skip -tags -count -timeout", ..ANY },
    Row { names: "go env", risky: "-w -u", ..READS },
    Row { names: "make|gmake|just|task|rake|ninja", valued: "-C -j",
        risky: "-B --always-make -i -E -c --command --shell", code: "-f --file --makefile --justfile",
        risky_operands: "SHELL=* MAKE=*", ..UNKNOWN },
    Row { names: "pytest|mypy|pyright|flake8|pylint|tsc|tsgo|rspec|mocha|phpunit|ctest|staticcheck, \
        dotnet build|test, deno test|check|lint|fmt, golangci-lint run", valued: "-k -m", looking: "--co",
        risky_operands: "false", ..ANY },
    Row { names: "jest|vitest", writing: "-u", valued: "-t", ..ANY },
    Row { names: "prettier|gofmt|goimports|gofumpt|shfmt|clang-format", writing: "-w -i", looking: "-c -l -d", ..FILES },
    Row { names: "eslint|stylelint|black|isort|rustfmt, ruff check|format, biome check|lint|format|ci",
        writing: "--add-noqa -o", looking: "-c --emit", ..FILES },
    Row { names: "rubocop", writing: "-a -A -x", ..FILES },
    Row { names: "ruff|biome|golangci-lint", ..OTHER },
];
