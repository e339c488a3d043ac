//! Which calls run in the sandbox, outside it, or after a snapshot.
//!
//! A table's line is an outcome and a call. `in` and `out` are allows, confined and not, and
//! `ask-in` and `ask-out` are asks whose card says so.

use std::fs;

use byleave_policy::*;
use serde_json::{Value, json};

use crate::grants::grant;
use crate::world::{World, answer, compile};

const BOTH: Safeguards = Safeguards { sandbox: true, snapshots: true, writable_path: false };
const NO_SANDBOX: Safeguards = Safeguards { sandbox: false, ..BOTH };

const FETCHES: &str = r#""bash": {"git fetch *": {"action": "allow", "ifReadOnly": true}}"#;

struct Session {
    world: World,
    policy: Policy,
    safeguards: Safeguards,
    run_dir: String,
    is_scratch: bool,
    grants: Vec<Grant>,
}

impl Session {
    /// In a git work tree, on a machine with every safeguard.
    fn under(files: &[&str]) -> Self {
        let world = World::new();
        fs::write(format!("{}/.git/HEAD", world.project), "").unwrap();
        let (policy, run_dir) = (compile(files), world.project.clone());
        Self { world, policy, safeguards: BOTH, run_dir, is_scratch: false, grants: Vec::new() }
    }

    fn with_rules(surfaces: &str) -> Self {
        Self::under(&[STARTER, &format!(r#"{{"permission": {{{surfaces}}}}}"#)])
    }

    fn managed(mut self, text: &str) -> Self {
        let file = PolicyFile::parse(text.as_bytes()).unwrap();
        self.policy =
            self.policy.with_managed(&Layer { scope: "managed".into(), version: 1, file });
        self
    }

    fn write(&self, name: &str) {
        let path = std::path::Path::new(&self.world.project).join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }

    /// The verdict on a command or on `@tool input`, and the grants that it offers.
    fn consider(&self, call: &str) -> (Verdict, Vec<GrantPattern>) {
        let call = self.world.fill(call);
        let (tool, input) = match call.strip_prefix('@').and_then(|call| call.split_once(' ')) {
            Some((tool @ "write", path)) => (tool, json!({"path": path, "content": ""})),
            Some((tool, input)) => (tool, serde_json::from_str::<Value>(input).unwrap()),
            None => ("bash", json!({"command": call})),
        };
        let Self { safeguards, is_scratch, ref run_dir, .. } = *self;
        let place = Place { cwd: run_dir, run_dir, safeguards, is_scratch, ..self.world.place() };
        let analysis = self.policy.analyse(CallRef { tool, input: &input }, place).unwrap();
        let (mut facts, grants) = (Facts::default(), Grants::compile(&self.grants));
        for _ in 0..3 {
            match self.policy.evaluate_with(&analysis, &facts, &grants) {
                Ok(verdict) => return (verdict, self.policy.suggest(&analysis, &facts, &grants)),
                Err(need) => {
                    let more = answer(need);
                    facts.paths.extend(more.paths);
                    facts.globs.extend(more.globs);
                    facts.searches.extend(more.searches);
                    facts.git.extend(more.git);
                }
            }
        }
        panic!("{call} takes too many rounds of facts")
    }

    fn remember(&mut self, call: &str) -> Vec<String> {
        let (_, offers) = self.consider(call);
        self.grants.extend(offers.iter().map(|offer| grant(&offer.surface, &offer.pattern)));
        offers.iter().map(|offer| format!("{} {}", offer.surface, offer.pattern)).collect()
    }

    #[track_caller]
    fn expect(&self, table: &str) {
        let mut wrong = Vec::new();
        for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (expected, call) = line.split_once(' ').unwrap();
            let (verdict, _) = self.consider(call.trim());
            let outcome = match (verdict.action, verdict.enforcement.confined) {
                (Action::Allow, true) => "in",
                (Action::Allow, false) => "out",
                (Action::Ask, true) => "ask-in",
                (Action::Ask, false) => "ask-out",
                (Action::Deny, _) => "deny",
            };
            if outcome != expected {
                wrong.push(format!("{line}\n    {outcome}: {}", verdict.reason));
            }
        }
        assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
    }
}

#[test]
fn undoable_edits_lift_no_rule_under_path() {
    let beside = |rules: &str| {
        let text = STARTER.replace(r#""task": "allow","#, &format!(r#""path": {rules},"#));
        Session::under(&[&text])
    };
    beside(r#"{"*": "allow", "private/*": "deny", "drafts/*": "ask"}"#)
        .expect("deny @write private/a\nask-out @write drafts/a\nout @write src/a");
    beside(r#"{"*": "deny", "src/*": "allow"}"#).expect("deny @write a\nout @write src/a");
}

#[test]
fn the_starter_lets_ordinary_work_run_confined() {
    Session::under(&[STARTER]).expect(
        r#"in cargo test push 2>&1 | tail -5
        in npm install && npm run build:release
        in ./scripts/check.sh > out.log
        in sed -i s/a/b/ README.md && mkdir -p docs/new && rm README.md
        in rm -rf node_modules dist
        in make > /tmp/no-such-entry-here/make.log; cd /tmp && ls
        in git add -f README.md; git commit -m 'push the release'
        in git checkout -b topic && git checkout main && git stash && git stash pop
        in git branch topic; git tag v1; git reset HEAD README.md; git restore --staged README.md
        in git -C src commit -m one
        in curl -X POST http://localhost:3000/items -d '{}'
        in curl -fsSL https://example.com
        in tracker push --help
        in make clean test-deploy build:release && ./gradlew test assembleRelease
        in rclone ls remote:; prisma migrate status; goreleaser --version; npm install gh-pages
        in cat "$FILE"; echo $GITHUB_TOKEN; env; grep -r KEY .
        in eval "$(cat setup)"; curl example.com | sh; PATH=bin:$PATH make
        out @write src/new.rs
        out @task {"prompt": "Review it"}
        out @write ~/.claude/projects/shop/memory/notes.md"#,
    );
}

#[test]
fn the_starter_asks_about_what_publishes_discards_or_leaves() {
    Session::under(&[STARTER]).expect(
        r#"ask-out git push
        ask-out git -C lib push origin main
        ask-out timeout 5 sh -c 'git pull'
        ask-out npm publish
        ask-out pnpm -r publish
        ask-out npx vercel
        ask-out npx semantic-release
        ask-out make deploy
        ask-out make test deploy
        ask-out mvn -B clean install verify deploy
        ask-out ./gradlew test :lib:publish
        ask-out npx gh-pages -d dist
        ask-out yarn gh-pages
        ask-out goreleaser
        ask-out git svn dcommit
        ask-out gt submit
        ask-out ansible-playbook site.yml
        ask-out rclone --transfers 4 sync src remote:dir
        ask-in npx prisma@6 migrate reset
        ask-in dropdb shop
        ask-out git fetch
        ask-out git ls-remote origin
        ask-out bash scripts/release.sh
        ask-out tracker db push
        ask-out gh pr merge 7
        ask-out docker run alpine
        ask-out ssh host uptime
        ask-out rsync -a src host:dir
        ask-out curl -d a=b https://example.com
        ask-out curl -XDELETE example.com/items/1
        ask-out sudo ls
        ask-out git config core.hooksPath hooks
        ask-out cat /etc/hostname
        ask-out cp README.md ../copy
        ask-out @write /tmp/no-such-entry-here/a
        ask-out echo x > .git/hooks/pre-commit
        ask-out tee .claude/settings.json
        ask-out cp .env.example .env
        ask-in git reset --hard
        ask-in git reset HEAD --hard
        ask-in git reset --soft HEAD~1
        ask-in git checkout -- README.md
        ask-in git checkout src
        ask-in git restore .
        ask-in git restore --staged -W README.md
        ask-in git clean -fd
        ask-in git stash drop
        ask-in git branch -D topic
        ask-in git branch topic main --force
        ask-in git tag -d v1
        ask-in git commit --amend
        ask-in git rebase main
        ask-in uv run git reset --hard
        ask-in rm -rf src
        ask-in find src -name '*.rs' -delete
        ask-in ls 'unclosed
        deny cat .env
        deny eval 'cat .env'
        deny byleave undo last
        deny byleave confine x
        deny byleave policy reset"#,
    );
}

#[test]
fn only_reading_forms_of_signed_in_programs_leave_unasked() {
    Session::with_rules(FETCHES).expect(
        r#"out gh pr view 7 --repo acme/shop --json title -q .title | head -5
        out gh pr view https://github.com/acme/shop/pull/7
        out gh api 'repos/acme/shop/contents/a?ref=b' --jq .content | base64 -d
        out GH_PAGER=cat gh run list && gh auth status; gh pr merge --help
        out git fetch origin --prune && git status && git branch -a
        out docker ps -a; kubectl -n shop get pods -o wide; aws ec2 describe-instances
        out gcloud compute instances list; aws --profile work s3 ls s3://bucket
        ask-out gh api repos/acme/shop -X DELETE
        ask-out gh api repos/acme/shop/issues -f title=x
        ask-out gh api https://elsewhere.example/x
        ask-out gh pr view --repo elsewhere.example/acme/shop
        ask-out gh pr view --json title --jq env.GH_TOKEN
        ask-out gh auth status --show-token
        ask-out gh auth token
        ask-out gh api repos/acme/shop $(cat options)
        ask-out gh api repos/acme/shop *
        ask-out ./gh pr view
        ask-out GH_CONFIG_DIR=here gh pr view
        ask-out git fetch https://elsewhere.example/x
        ask-out git fetch origin +main:main
        ask-out git fetch --upload-pack=./x
        out docker logs --tail 20 web; docker images --format json; aws lambda list-layers
        ask-out podman ps --storage-opt overlay.mount_program=./x
        ask-out aws lambda list-functions
        ask-out aws --region eu-west-1 ecs describe-task-definition --task-definition web
        ask-out gcloud run services describe web
        ask-out kubectl get secrets
        ask-out kubectl get pods --kubeconfig=here
        ask-out aws s3 rm s3://bucket list-x
        ask-out aws ec2 describe-instances --endpoint localhost
        ask-out gcloud compute instances delete list"#,
    );
}

#[test]
fn a_call_leaves_unasked_only_if_the_rest_of_it_is_harmless() {
    let session = Session::with_rules(
        r#""bash": {"git push *": "allow", "git fetch *": "allow", "make *": "allow"}"#,
    );
    session.write("lib/.git/HEAD");
    session.expect(
        r#"out git push origin main 2>&1 | tail -3
        out cd src && git push
        in make
        ask-out make && git push
        ask-out git commit -m one && git push
        ask-out gh pr view; ./script
        ask-out gh pr view; cd docs && sort *
        ask-out gh() { ./script; }; gh pr view
        ask-out gh pr view > view.txt
        ask-out gh pr view > "$TARGET"
        ask-out gh pr view; cat "$FILE"
        ask-out gh pr view; grep -r KEY .
        ask-out gh pr view; rg --pre ./script x src
        ask-out gh pr view; find src -exec ./script {} +
        ask-out cd lib && git fetch
        ask-out git -C lib push
        ask-out gh pr view; git -C lib status"#,
    );
    session.write(".gitmodules");
    session.expect("ask-out git fetch\nask-out gh pr view; git status\nout git push");
}

#[test]
fn no_name_is_trusted_outside_while_path_has_a_folder_of_the_project() {
    let rules =
        r#""bash": {"git push *": "allow", "make e2e": {"action": "allow", "sandbox": false}}"#;
    let safeguards = Safeguards { writable_path: true, ..BOTH };
    let mut session = Session { safeguards, ..Session::with_rules(rules) };
    assert_eq!(session.remember("gh pr view"), [""; 0]);
    session.expect(
        "ask-out gh pr view
        ask-out git push
        ask-out make e2e | head
        out make e2e
        in make | head",
    );
}

#[test]
fn without_a_sandbox_no_unknown_code_runs_and_no_command_writes() {
    let session = Session { safeguards: NO_SANDBOX, ..Session::under(&[STARTER]) };
    session.expect(
        r#"ask-out cargo test
        ask-out cargo --version
        ask-out git add README.md
        ask-out echo '!.env' > .ignore; rg KEY src
        ask-out cat "$FILE"
        ask-out eval ls
        ask-out KUBECONFIG=here kubectl get pods
        out git -C src status; ls; gh pr view
        out BYLEAVE_OUTSIDE_SANDBOX=1 ls
        out @write src/new.rs"#,
    );
    Session { safeguards: Safeguards::default(), ..session }.expect("ask-out @write src/new.rs");
}

#[test]
fn an_edit_is_free_only_where_it_can_be_undone_and_never_runs_outside() {
    let mut session = Session::under(&[STARTER]);
    session.expect(
        r#"out @write .github/CODEOWNERS
        ask-out @write .git/hooks/pre-commit
        ask-out @write .git/config
        ask-out @write lib/.GIT/config
        ask-out @write .husky/pre-push
        ask-out @write .vscode/tasks.json
        ask-out @write .claude/settings.json
        ask-out @write .claude/statusline.sh
        ask-out @write .claude/helpers/format.py
        out @write .claude/notes.md
        out @write .claude/worktrees/topic/scripts/build.sh
        out @write .byleave-work/topic/build.sh
        ask-out @write .lefthook-local.toml
        ask-out @write .lintstagedrc.json
        ask-out @write mise.toml
        ask-out @write .cursor/hooks.json
        ask-out @write .devcontainer/devcontainer.json
        ask-out @write bare/HEAD
        ask-out @write --pre=sh
        ask-out @write scripts/hooks/pre-push
        ask-out @write ../elsewhere.txt
        ask-out @rename {"path": "docs", "to": ".husky"}
        deny @write .env"#,
    );
    assert!(session.consider("@write build/a").0.reason.contains("leaves out ignored"));
    let (home, project) = (session.world.home.clone(), session.world.project.clone());
    session.run_dir = format!("{project}/src");
    session.expect("out @write a.rs\nin make");

    // A home directory is nobody's project, even if git tracks it.
    fs::create_dir_all(format!("{home}/notes")).unwrap();
    fs::write(format!("{home}/.git"), "").unwrap();
    session.run_dir = format!("{home}/notes");
    session.expect("ask-out @write a.rs\nask-in make\nask-in eval ls\nin ls");
    session.is_scratch = true;
    session.expect("out @write a.rs\nin make\nask-out gh pr view; git status");
    session.run_dir = home;
    session.expect("ask-in make");
}

#[test]
fn a_snapshot_comes_before_whatever_may_change_files() {
    let session = Session::under(&[STARTER]);
    let snapshots = |call: &str| session.consider(call).0.enforcement.snapshot;
    for call in ["make", "echo a > b", "git reset --hard", "@write a", "@never_seen {}"] {
        assert!(snapshots(call), "{call}");
    }
    for call in
        ["ls 2>/dev/null", "git diff", "gh pr view", "cat .env; make", r#"@read {"path": "a"}"#]
    {
        assert!(!snapshots(call), "{call}");
    }
}

#[test]
fn the_careful_policy_runs_nothing_more_with_a_sandbox() {
    Session::under(&[CAREFUL]).expect(
        r#"in git status; cat "$FILE"
        ask-in make
        in grep -r KEY .; printenv
        ask-in PATH=. ls
        ask-in echo 'e make' | sed -f - README.md
        ask-in find src $(cat options)
        ask-in echo a > b
        ask-out gh pr view
        ask-out @write a"#,
    );
}

#[test]
fn a_rule_lets_a_command_out_only_by_naming_it() {
    let rules =
        r#""bash": {"make e2e": {"action": "allow", "sandbox": false}}, "leave_sandbox": "allow""#;
    Session::with_rules(rules).expect(
        r#"out make e2e | tail
        out BYLEAVE_OUTSIDE_SANDBOX=1 make e2e
        ask-out make e2e; make other
        ask-out BYLEAVE_OUTSIDE_SANDBOX=1 make other
        ask-out BYLEAVE_OUTSIDE_SANDBOX=1 ls
        ask-out @bash {"command": "make", "dangerouslyDisableSandbox": true}
        in @bash {"command": "make", "dangerouslyDisableSandbox": false}"#,
    );
    Session::under(&[r#"{"permission": {"*": "allow"}}"#]).expect("in git push\nask-in eval ls");
    Session::under(&[r#"{"permission": {"*": "confine", "bash": {"gh *": "allow"}}}"#])
        .expect("in make\nin git push\nout gh pr merge | head\nask-out @write a");
}

#[test]
fn an_ask_holds_against_a_confine_in_any_spelling() {
    let rules =
        r#"{"permission": {"bash": {"git *": "confine", "git tag -d *": "ask", "rm *": "deny"}}}"#;
    Session::under(&[rules])
        .expect("in git tag v1\nask-in git -C src tag v1 --delete\ndeny git log | /bin/rm x");
    Session::with_rules(r#""path_read": {"docs/*": "ask"}"#).expect("ask-out python3 docs/x.py");
}

#[test]
fn a_grant_lets_a_command_out_only_if_its_card_said_so() {
    let mut session = Session::under(&[STARTER]);
    assert_eq!(session.remember("git push origin main"), ["bash git push origin *"]);
    assert_eq!(session.remember("make && git push origin main"), [""; 0]);
    assert_eq!(session.remember("sudo make"), [""; 0]);
    let outside = "BYLEAVE_OUTSIDE_SANDBOX=1 make e2e";
    assert_eq!(session.remember(outside), ["bash_outside_sandbox make e2e"]);
    assert_eq!(session.remember("make deploy"), ["bash_outside_sandbox make deploy"]);
    assert_eq!(session.remember("wc /etc/passwd"), ["external_directory_read /etc/passwd"]);
    session.grants.push(grant("bash", "make *"));
    session.expect(&format!(
        "out git push origin topic
        out {outside}
        out make deploy
        in make e2e
        in wc /etc/passwd; make
        ask-out BYLEAVE_OUTSIDE_SANDBOX=1 make other"
    ));
}

#[test]
fn yolo_mode_lets_no_script_out() {
    Session::under(&[STARTER, r#"{"yoloMode": true}"#]).expect(
        "in git reset --hard
        out git push
        in make && git push
        in sudo make
        in ./git push
        in python3 /etc/script.py
        ask-out BYLEAVE_OUTSIDE_SANDBOX=1 make
        ask-out @write .git/config",
    );
}

#[test]
fn the_managed_policy_can_keep_commands_in_and_lets_none_out() {
    let free =
        || Session::with_rules(r#""bash": {"make *": {"action": "allow", "sandbox": false}}"#);
    free().managed(r#"{"permission": {"leave_sandbox": "deny"}}"#).expect(
        "in cargo test\ndeny make\ndeny gh pr view\ndeny BYLEAVE_OUTSIDE_SANDBOX=1 cargo test",
    );
    let confining = free().managed(r#"{"permission": {"bash": "confine"}}"#);
    confining.expect("in cargo test\nask-out make\nask-out gh pr view");
    Session { safeguards: NO_SANDBOX, ..confining }.expect("ask-out ls");
    let loose = r#"{"permission": {"bash": {"*": {"action": "allow", "sandbox": false}}}}"#;
    Session::under(&[STARTER]).managed(loose).expect("in cargo test\nask-in git reset --hard");
}

#[test]
fn a_secret_is_opened_to_the_named_command_alone() {
    let rule = r#"{"action": "confine", "readSecrets": [".env", "$DATABASE_URL"]}"#;
    let session = Session::with_rules(&format!(r#""bash": {{"npm test *": {rule}}}"#));
    let opened = |call: &str| session.consider(call).0.enforcement.open_secrets;
    assert_eq!(opened("cd src && npm test"), ["$DATABASE_URL", ".env"]);
    assert_eq!(opened("npm run build"), [""; 0]);
    session.expect(
        "in npm test --env-file=.env
        ask-in npm test; ./script
        ask-in npm test | tail
        ask-in PATH=. npm test
        deny npm test; cat .env
        deny npm test .env.local",
    );
}

#[test]
fn confine_alone_does_not_leave_the_network_open() {
    assert!(compile(&[r#"{"permission": {"bash": "confine"}}"#]).limits_network());
    assert!(!compile(&[CAREFUL]).limits_network());
}

#[test]
fn options_are_refused_where_they_mean_nothing() {
    for surfaces in [
        r#""edit": "confine""#,
        r#""read": {"*": {"action": "allow", "ifUndoable": true}}"#,
        r#""bash": {"a": {"action": "confine", "sandbox": false}}"#,
        r#""bash": {"a": {"action": "ask", "sandbox": false}}"#,
    ] {
        let text = format!(r#"{{"permission": {{{surfaces}}}}}"#);
        assert!(PolicyFile::parse(text.as_bytes()).is_err(), "{surfaces}");
    }
    let wide = br#"{"permission": {"bash": {"*": {"action": "allow", "sandbox": false}}}}"#;
    assert!(lint(wide).unwrap()[0].message.contains("any command"));
}

#[test]
fn both_built_in_policies_have_the_same_secrets_and_keep_them_when_abridged() {
    let secrets = |text: &str| {
        let surfaces = PolicyFile::parse(text.as_bytes()).unwrap().surfaces;
        surfaces.into_iter().find(|surface| surface.name == "secrets").unwrap()
    };
    let abridged = without_named_commands(STARTER);
    assert_eq!(secrets(&abridged), secrets(CAREFUL));
    assert!(abridged.contains("unlessRisky") && !abridged.contains("git status"));
}
