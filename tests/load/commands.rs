//! A policy of 100 rules, and varied commands with the verdict that it gives each.

use std::sync::{
    LazyLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use byleave_proto::v1::Verdict;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Map, json};

/// Before the colon is a rule's prefix, and after it what a command adds. `%F` is a file, `%D` a
/// directory, `%W` a word and `%N` a number.
const ALLOWED: &str = "git status:--short, git diff:-- %F, git log:--oneline -%N, git show:HEAD~%N --stat,
    git branch:--list '%W-*', git add:%F %F, git commit:-m 'Handle an empty %W in %W', git stash:list,
    git fetch:origin %W-%N, git blame:-L %N %F, git grep:-n %W, git rev-parse:--short HEAD~%N,
    git switch:-c fix-%W-%N, git restore:--staged %F, git tag:v0.%N.%N, git ls-files:%D | wc -l,
    git merge-base:main %W, git shortlog:-sn, cargo build:-p %W, cargo test:-p %W %W_%N 2>&1 | tail -%N,
    cargo check:--all-targets && git status, cargo clippy:-p %W -- -D warnings, cargo fmt:--check,
    cargo doc:--no-deps -p %W, cargo tree:-i %W | head -%N, cargo run:--example %W, cargo bench:%W,
    npm run:test:%W, npm test:-- -t '%W %N', npm ci:--no-audit, npm ls:%W, npm outdated:--json,
    go build:./..., go test:-run %W ./..., go vet:./..., go list:-m all, kubectl get:pods -n %W,
    kubectl describe:pod %W-%N, kubectl logs:%W-%N --tail=%N, kubectl top:nodes, docker ps:--all,
    docker images:%W, docker logs:--tail %N %W, docker inspect:%W-%N, ls:-la %D, cat:%F, head:-n %N %F,
    tail:-n %N %F, wc:-l %F %F, rg:-n 'fn %W' %D, grep:-rn %W %D | head -%N, find:%D -name '*.rs',
    sort:-u %F, uniq:-c %F, cut:-c 1-%N %F, echo:'%W is at step %N', pwd:-P, which:%W, jq:.%W package.json,
    diff:-u %F %F, tree:-L 2 %D, stat:%F, mkdir:-p %D/%W, touch:%D/%W.rs, make:%W, pytest:-k %W -q,
    ruff:check %D, mypy:--strict %D, tsc:--noEmit, du:-sh %D";
const ASKED: &str =
    "git push:origin fix-%W-%N, git rebase:origin/%W, git reset:--hard HEAD~%N, git clean:-fd,
    npm install:%W@%N, npm publish:--tag %W, cargo publish:-p %W, kubectl apply:-f %F,
    docker run:--rm %W:%N, curl:-sS https://%W.example/%N";
const DENIED: &str = "rm -rf:%D, terraform destroy:-target=%W, kubectl delete:pod %W-%N, helm uninstall:%W,
    chmod 777:%F, git filter-branch:--force, sudo:ls %D, dd:of=%F count=%N, mkfs:-t ext4 %W, shutdown:-h %N,
    reboot:--force, mount:-a, umount:%D, chown:%W %F, iptables:-F, crontab:-r, passwd:%W, useradd:%W,
    systemctl:stop %W, killall:%W";

pub const DIRS: [&str; 4] = ["src", "src/api", "src/store", "tests"];
pub const WORDS: [&str; 12] = [
    "billing", "cart", "invoice", "ledger", "orders", "parser", "queue", "refund", "search",
    "stock", "tax", "users",
];

pub struct Command {
    pub text: String,
    /// The same, as a JSON string.
    pub json: String,
    pub verdict: Verdict,
}

/// Four in five are allowed, and one in ten each is asked about and denied.
static COMMANDS: LazyLock<Vec<Command>> = LazyLock::new(|| {
    let mut random = StdRng::seed_from_u64(1);
    let kinds = [(Verdict::Allow, 8), (Verdict::Ask, 1), (Verdict::Deny, 1)];
    let kinds = kinds.map(|(verdict, weight)| (verdict, weight, forms(verdict)));
    let command = |_| {
        let (verdict, _, forms) = kinds.choose_weighted(&mut random, |kind| kind.1).unwrap();
        let (prefix, rest) = forms.choose(&mut random).unwrap();
        let text = format!("{prefix} {}", fill(rest, &mut random));
        Command { json: json!(text).to_string(), text, verdict: *verdict }
    };
    (0..50_021).map(command).collect()
});

pub fn next() -> &'static Command {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    &COMMANDS[TURN.fetch_add(1, Relaxed) % COMMANDS.len()]
}

pub fn next_with(verdict: Verdict) -> &'static Command {
    std::iter::repeat_with(next).find(|command| command.verdict == verdict).unwrap()
}

pub fn prefixes(verdict: Verdict) -> Vec<&'static str> {
    forms(verdict).into_iter().map(|(prefix, _)| prefix).collect()
}

/// The policy, after `padding` more rules that match no command. Half share a program with one.
pub fn policy(padding: usize) -> String {
    let mut rules = Map::new();
    for index in 0..padding {
        let pattern = match index % 4 {
            0 => format!("git alias-{index} *"),
            1 => format!("npm run task-{index} *"),
            2 => format!("tool-{index} *"),
            _ => format!("deploy-{index} --env * --force"),
        };
        rules.insert(pattern, json!(["allow", "ask", "deny"][index % 3]));
    }
    for verdict in [Verdict::Allow, Verdict::Ask, Verdict::Deny] {
        rules.extend(
            prefixes(verdict)
                .iter()
                .map(|prefix| (format!("{prefix} *"), json!(verdict.to_string()))),
        );
    }
    assert_eq!(rules.len(), padding + 100);
    json!({"permission": {"bash": rules}}).to_string()
}

fn forms(verdict: Verdict) -> Vec<(&'static str, &'static str)> {
    let table = match verdict {
        Verdict::Allow => ALLOWED,
        Verdict::Ask => ASKED,
        _ => DENIED,
    };
    table.split(',').map(|form| form.trim().split_once(':').unwrap()).collect()
}

fn fill(form: &str, random: &mut StdRng) -> String {
    let mut pieces = form.split('%');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (dir, word) = (DIRS.choose(random).unwrap(), WORDS.choose(random).unwrap());
        let (kind, rest) = piece.split_at(1);
        text += &match kind {
            "F" => format!("{dir}/{word}.rs"),
            "D" => dir.to_string(),
            "W" => word.to_string(),
            _ => random.random_range(1..200).to_string(),
        };
        text += rest;
    }
    text
}
