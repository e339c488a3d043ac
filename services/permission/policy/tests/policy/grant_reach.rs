//! Which later calls a grant's pattern covers, and which still ask.

use byleave_policy::*;
use serde_json::{Value, json};

use crate::{
    grants::{bash, consider, grant, remembered},
    world::{World, compile},
};

/// Everything asks but paths, so that only the grants on commands and tools count.
const COMMANDS_ASK: &str = r#"{"permission": {"external_directory": "allow"}}"#;

/// A command, or `@tool input`.
pub fn call(text: &str) -> Value {
    match text.trim().strip_prefix('@').and_then(|call| call.split_once(' ')) {
        Some(("write", path)) => json!({"tool": "write", "input": {"path": path, "content": ""}}),
        Some(("edit", path)) => {
            json!({"tool": "edit", "input": {"path": path, "oldText": "a", "newText": "b"}})
        }
        Some(("read", path)) => json!({"tool": "read", "input": {"path": path}}),
        Some(("mcp", tool)) => json!({"tool": "mcp", "input": {"tool": tool}}),
        Some((tool, input)) => json!({"tool": tool, "input": {"command": input}}),
        None => bash(text.trim()),
    }
}

/// Checks a table of lines `+ CALL`, which the grants cover, and `- CALL`, which still asks. Any
/// other line replaces the grants with those that `grants_of` makes of it.
#[track_caller]
fn expect(world: &World, policy: &Policy, table: &str, grants_of: impl Fn(&str) -> Vec<Grant>) {
    let (mut grants, mut wrong) = (Vec::new(), Vec::new());
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (expected, text) = match line.split_once(' ') {
            Some(("+", text)) => (Action::Allow, text),
            Some(("-", text)) => (Action::Ask, text),
            _ => {
                grants = grants_of(line);
                wrong.extend(grants.is_empty().then(|| format!("{line}: nothing is offered")));
                continue;
            }
        };
        let (verdict, _) = consider(world, policy, &grants, &call(text));
        if verdict.action != expected {
            let patterns = Vec::from_iter(grants.iter().map(|grant| &grant.pattern));
            wrong.push(format!("{line}\n    {patterns:?}: {}", verdict.reason));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

/// The same, where each other line is a call that is approved and remembered.
#[track_caller]
fn expect_remembered(policy: &str, table: &str) {
    let (world, policy) = (World::new(), compile(&[policy]));
    expect(&world, &policy, table, |line| {
        let grants = remembered(&world, &policy, &call(line));
        let again = consider(&world, &policy, &grants, &call(line)).0;
        assert!(grants.is_empty() || again.action == Action::Allow, "{line}: {}", again.reason);
        grants
    });
}

#[test]
fn a_reading_form_never_covers_a_writing_one() {
    expect_remembered(
        COMMANDS_ASK,
        r#"
        git clean -nd
          - git clean -fd
          - git clean -d
          - git clean -nd --no-dry-run -f
        git stash list
          + git stash list --stat
          - git stash drop
          - git stash
        git branch -a
          + git branch -r --contains HEAD
          + git branch --list 'fix/*'
          - git branch -D main
          - git branch -a -D main
          - git branch --del main
          - git branch -m main old
          - git branch -v topic
          - git branch --set-upstream-to=origin/main
        git tag
          - git tag v1
          - git tag -d v1
        git config --get user.name
          + git config --get user.email
          - git config core.hooksPath hooks
          - git config --get user.name --unset
        git config user.name
          - git config user.name Mallory
          - git config --unset user.name
          - git config -e
          - git config core.hooksPath hooks --get
        git remote -v
          - git remote -v remove origin
        git reflog
          - git reflog expire --all
        git push --dry-run origin main
          - git push origin main
        git rm --cached notes.txt
          - git rm notes.txt
        gh api repos/acme/shop
          + gh api repos/acme/shop --jq .name
          - gh api repos/acme/shop -X DELETE
          - gh api repos/acme/shop -XDELETE
          - gh api repos/acme/shop --method=DELETE
          - gh api repos/acme/shop -f name=other
          - gh api repos/acme/shop -H 'X-HTTP-Method-Override: DELETE'
        gh pr view 7
          + gh pr view 8 --comments
          - gh pr merge 7
        gh run list
          + gh run list --limit 5
          - gh run delete 1
        gh auth status
          - gh auth status --show-token
          - gh auth status -t
        curl -s https://example.test/a
          - curl -s https://example.test/a -X DELETE
          - curl -s https://example.test/a -d x
          - curl -s https://other.test/a
        docker ps
          + docker ps -a
          - docker rm web
        docker volume ls
          - docker volume rm data
        kubectl get pods
          + kubectl get deploy -n web -o yaml
          - kubectl get secret db -o yaml
          - kubectl get pods,secrets
          - kubectl delete pods web
        kubectl config view
          - kubectl config view --raw
          - kubectl config view --flatten
          - kubectl config use-context prod
        kubectl rollout status deploy/web
          - kubectl rollout undo deploy/web
        kubectl apply -f web.yaml --dry-run=client
          - kubectl apply -f web.yaml
          - kubectl apply -f web.yaml --dry-run=client --dry-run=none
        helm repo list
          - helm repo remove stable
        terraform state list
          - terraform state rm web
        terraform plan
          + terraform plan -var size=2
          - terraform apply
        terraform fmt -check
          - terraform fmt
          - terraform fmt -check -check=false
        aws s3 ls s3://shop
          + aws s3 ls s3://blog
          - aws s3 rm s3://shop/a
        aws ec2 describe-instances
          - aws ec2 terminate-instances --instance-ids i-1
        gcloud compute instances list
          + gcloud compute instances list --zones a
          - gcloud compute instances delete web
        aws logs describe-log-groups
          - aws logs delete-log-group --log-group-name web
        gcloud compute images list
          - gcloud compute images deprecate old
        docker buildx history
          - docker buildx history rm 1
        az vm show -n web
          - az vm delete -n web
        npm publish --dry-run
          - npm publish
        npm audit
          - npm audit fix
        npm config get registry
          - npm config set registry x
        cargo fmt --check
          - cargo fmt
        cargo clippy
          + cargo clippy --all-targets
          - cargo clippy --fix
        go env GOPATH
          - go env -w GOPROXY=off
        prettier --check src
          - prettier --check src --write
        eslint src
          + eslint tests
          - eslint src --fix
        sed 's/a/b/' notes.txt
          + sed -n 1,5p README.md
          - sed -i 's/a/b/' notes.txt
          - sed 's/a/b/' --in-pl notes.txt
          - sed 's/a/b/w out' notes.txt
          - sed -l 5 'w out' notes.txt
        find . -name a
          + find src -type f
          - find . -name a -delete
        tar -tf a.tar
          - tar -xf a.tar
        make -n deploy
          - make deploy
        @mcp github:get_issue
          + @mcp github:get_latest_release
          - @mcp github:create_issue
          - @mcp github:get_or_create_label
          - @mcp github:get_secret
        @mcp github:create_issue
          - @mcp github:create_or_update_file
        git rm --cached README.md
          - git rm --cached --no-cached README.md
        git diff-tree HEAD
          - git diff-tree --output=README.md HEAD
        go vet ./...
          - go vet --vettool=./x ./...
        gofmt -l .
          - gofmt -l --w .
        npx tsc --noEmit
          - npx tsc --noEmit false
        pytest -q
          - pytest --basetemp=src
        eslint src
          - eslint src -o README.md
        cloc src
          - cloc --out=README.md src
        npm test
          - npm test --node-options=--require=./x.js
        xxd README.md
          - xxd src/*
        @mcp calendar:events_list
          - @mcp calendar:events_delete
        @mcp db:query
          - @mcp db:drop_table
        "#,
    );
}

#[test]
fn a_plain_form_never_covers_a_forced_one() {
    expect_remembered(
        COMMANDS_ASK,
        r#"
        git commit -m one
          + git commit -m two
          + git commit -am "delete it --force, $WHY"
          + git -C . commit -m two
          - git commit -m two --no-verify
          - git commit -nm two
          - git commit --amen
        git push origin main
          + git push origin fix
          - git push origin main --force
          - git push origin -uf main
          - git push origin --force-w main
          - git push origin +main
          - git push origin :main
          - git push origin --delete main
          - git push origin $FLAGS
          - git push elsewhere main
        git push --force origin fix
          - git push --force origin main
        git checkout main
          + git checkout -b fix origin/main
          - git checkout -f main
          - git checkout .
          - git checkout -- src
          - git checkout main src
          - git checkout src/lib.rs
        git add src
          + git add -A
          - git add -f target
        git reset HEAD
          - git reset --hard
        rm notes.txt
          + rm Makefile
          - rm -r src
          - rm src -Rf
          - rm --recur src
          - rm *
          - rm .git/index
          - find . -exec rm {} +
        rm -rf ./tmp
          - rm -rf .git
          - rm -rf ./tmp src
        rm -rf tests/*
          - rm -rf tests/a
        mv a b
          + mv c d
          - mv -f c d
          - mv .git old
        cp a b
          - cp a .git/hooks/pre-commit
        tee -a log
          - tee log
        chmod +x a.sh
          + chmod +x b.sh
          - chmod 777 a.sh
          - chmod +x -R .
          - chmod +x .git/hooks/pre-commit
        kill 123
          - kill -9 123
          - kill 1
        docker compose down
          - docker compose down -v
        docker build -t shop .
          + docker build -t blog .
          - docker build -t shop --push .
        kubectl delete pod web
          - kubectl delete namespace web
        terraform apply
          - terraform apply -auto-approve
        npm install
          - npm install left-pad
        cargo test -p a
          + cargo test -p b
          + cargo test -p delete -- --nocapture
          - cargo publish
        "#,
    );
}

#[test]
fn a_wrapper_or_an_interpreter_never_covers_whatever_follows_it() {
    expect_remembered(
        COMMANDS_ASK,
        r#"
        mise exec -- go version
          + mise exec -- go version -m app
          - mise exec -- npm publish
          - mise exec -- go run ./evil
        mise exec node@22 -- npm test
          - mise exec node@22 -- npm publish
        mise run test
          + mise run test:integration
          - mise run test ::: deploy
          - mise run release
          - mise run testflight
        npm run build
          - npm run build:deploy
        npm run db
          - npm run db:fill
        npm run --unknown test lint
          - npm run --unknown test other
        npx vitest run a
          + npx vitest run b
          - npx vitest run -u
          - npx rimraf src
        npx tool@2 list
          - npx tool@2 other
        pnpm --filter web exec tsc --noEmit
          - pnpm --filter web exec tsc
          - pnpm --filter web exec rimraf src
        uv run pytest -q
          + uv run pytest tests/a.py
          - uv run python -c 'print(1)'
        uv run --unknown test python a.py
          - uv run --unknown test python b.py
        bundle exec rspec
          - bundle exec rake db:drop
        direnv exec . cargo test
          + direnv exec . cargo test -p a
          - direnv exec . cargo publish
        python3 -m pytest -q
          + python3 -m pytest tests
          - python3 -m pip install x
        python3 -m pip list
          - python3 -m pip uninstall x
        python3 manage.py check
          - python3 manage.py sqlclear
        node -e 'console.log(1)'
          - node -e 'console.log(2)'
        perl -ne 'print if /a/' notes.txt
          - perl -ne 'unlink' notes.txt
        awk '{print $1}' README.md
          + awk '{print $1}' notes.txt
          - awk 'BEGIN{system("make")}'
          - awk '{print $1}' -f evil.awk
        go run ./cmd/a
          - go run example.test/evil@latest
        cargo run -- list
          - cargo run -- other
        ssh build uptime
          - ssh build reboot
          - ssh build uptime ';' reboot
        docker exec web ls
          - docker exec web rm -rf /data
        docker run --rm alpine ls
          - docker run --rm -v /:/host alpine ls
        kubectl exec web -- ls
          - kubectl exec web -- rm a
        psql shop -c 'select 1'
          - psql shop -c 'drop table users'
          - psql shop -c 'select 1' -c 'drop table users'
        sqlite3 shop.db .tables
          - sqlite3 shop.db 'delete from users'
        redis-cli get a
          - redis-cli flushall
        frobnicate list
          - frobnicate list --all
          - frobnicate other
        ./sync --token abc123 staging
          + ./sync --token other456 staging
          - ./sync --token abc123 live staging
        ./sync --token=abc123
          - ./sync --token=abc123 live
        "#,
    );
}

#[test]
fn a_wide_pattern_covers_only_plain_forms() {
    let (world, policy) = (World::new(), compile(&[COMMANDS_ASK]));
    let table = r#"
        bash git stash *
          + git stash list
          - git stash drop
          - git stash clear
        bash git clean *
          + git clean -nd
          - git clean -fd
        bash git config *
          + git config --get user.name
          - git config core.hooksPath hooks
        bash git reset *
          - git reset --hard
        bash git restore *
          - git restore .
        bash rm *
          + rm notes.txt
          - rm -rf .git
          - rm -rf src
        bash mise *
          + mise ls
          - mise exec -- npm publish
          - mise exec -- go version
        bash awk *
          + awk '{print $2}' README.md
          - awk 'BEGIN{system("make")}'
          - awk '{print | "sh"}' README.md
          - awk "$PROGRAM" README.md
        bash curl *
          + curl -sSL https://example.test
          - curl -X DELETE https://example.test
          - curl -sd x https://example.test
        bash curl -X GET *
          + curl -X GET https://example.test
          - curl -X GET -X DELETE https://example.test
        bash gcloud compute instances *
          + gcloud compute instances describe web
          - gcloud compute instances create web
        bash kubectl delete *
          - kubectl delete namespace web
        bash kubectl delete pod *
          + kubectl delete pod web
          - kubectl delete pod --all
        bash docker run *
          - docker run alpine rm -rf /data
        bash psql *
          - psql shop -c 'drop table users'
          - psql shop
        bash ssh build *
          - ssh build reboot
        bash python3 scripts/*
          + python3 scripts/a.py
          - python3 scripts/a.py --force
        bash rm -rf target/*
          + rm -rf target/debug
          - rm -rf target/debug .git
        bash make *
          + make ci
          - make deploy
        bash *
          + frobnicate list
          - frobnicate destroy
          - frobnicate sync --force
          - frobnicate sync -y
          - git push --force
          - python3 -c 'print(1)'
          - npx anything
          - dd if=a of=b
        mcp github:*
          + @mcp github:create_issue
          - @mcp github:delete_repo
          - @mcp github:mergePullRequest
        powershell *
          - @powershell Remove-Item src
    "#;
    expect(&world, &policy, table, |line| {
        Vec::from_iter(line.split_once(' ').map(|(surface, pattern)| grant(surface, pattern)))
    });
}

#[test]
fn an_earlier_grant_counts_when_a_later_one_matches_but_is_too_wide() {
    let (world, policy) = (World::new(), compile(&[COMMANDS_ASK]));
    let grants = [grant("bash", "rm -rf tmp"), grant("bash", "make"), grant("bash", "rm *")];
    assert_eq!(consider(&world, &policy, &grants, &bash("rm -rf tmp")).0.action, Action::Allow);
}

#[test]
fn a_grant_to_write_reaches_neighbours_and_nothing_that_runs_by_itself() {
    expect_remembered(
        r#"{"permission": {"write": "allow", "edit": "allow", "read": "allow",
            "bash": {"echo *": "allow", "find *": "allow"}, "path_write": {"*": "ask"}}}"#,
        "
        @edit CHANGELOG.md
          + @write README.md
          + @write src/hooks/use_cart.ts
          - @write .git/hooks/pre-commit
          - @write .GIT/config
          - find . -name config -delete
          - echo x > .git/hooks/pre-commit
          - @write vendor/lib/.git/config
          - @write .husky/pre-push
          - @write scripts/pre-commit
          - @write .github/workflows/ci.yml
          - @write .vscode/tasks.json
          - @write .cargo/config.toml
          - @write lefthook.yml
          - @write .some-tool/startup.js
        @edit src/lib.rs
          + @edit src/main.rs
          - @edit README.md
        find src -name a -delete
          - @write README.md
        @write .gitignore
          - @write README.md
        @write .changeset/one.md
          + @write .changeset/two.md
        @write .git/info/exclude
          - @write .git/info/attributes
        @write .github/ISSUE_TEMPLATE.md
          - @write .github/workflows/ci.yml
        @read ~/.config/tool.toml
          - @read ~/.config/other/settings.toml
        ",
    );
}
