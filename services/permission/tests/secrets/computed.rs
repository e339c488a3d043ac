//! Words, directories and variables that a command does not spell out.

use crate::machine::{Machine, careful, careful_with, layer, policy};

#[tokio::test]
async fn a_program_that_prints_asks_about_a_word_that_is_not_known() {
    Machine::new()
        .expect(
            &careful(),
            r#"
        deny cat "$(dirname "$PWD")/.ssh/id_rsa"
        deny cat "$(dirname "$PWD")/.local/state/byleave/tokens/admin"
        ask cat "$(dirname "$PWD")/.aws/credentials"
        ask cd "$(dirname "$PWD")" && cat .aws/credentials
        ask cd "$(dirname "$PWD")"; rg KEY
        ask head "$FILE"
        ask tr a b < "$(echo x)"
        ask sed -n "$(echo p)" README.md
        ask wc $(echo --files0-from=x)
        ask git diff $(echo a b)
        ask cat .e$(echo nv)
        ask echo .env; cat $_
        ask f=.e; f+=nv; cat $f
        ask f=; : ${f:=.env}; cat $f
        ask IFS=x; f=ax.enx; cat $f
        ask true || f=README.md; cat $f
        ask (f=README.md); cat $f
        ask f=.; for i in 1 2 3 4; do cat $f; f=$f$i; done
        ask echo x | sed -n -f - README.md
        ask echo x | sort --files0-from=-
        deny f=README.md; for i in 1 2; do cat $f; f=.env; done
        deny for f in .e*; do g=$f; cat "$g"; done
        deny f='KEY .env'; g=$f; grep $g
        deny grep -h .env* README.md
        deny wc --files0=.env
        deny sed -n ':a r .env' README.md

        allow f=src/main.rs; sed -n 1,5p "$f"
        allow d=src && cd $d && cat main.rs
        allow for f in src/*.rs README.md; do echo "$f"; head -n $((1 + 2)) "$f"; done
        allow n=$(wc -l < README.md); tail -n +$n README.md
        allow git diff $(git merge-base HEAD main)..HEAD -- src
        allow git log --since="$(date +%F)"
        allow grep "name $USER" README.md
        allow diff <(git show HEAD:README.md) README.md
        allow ls -la "$(dirname "$FILE")"
        allow cd "$(git rev-parse --show-toplevel)" && git status
    "#,
        )
        .await;
}

#[tokio::test]
async fn secret_variables_and_the_environment_ask() {
    let machine = Machine::new();
    machine
        .expect(
            &careful(),
            r#"
        ask echo $AWS_SECRET_ACCESS_KEY
        ask echo "${GITHUB_TOKEN:0:4}" "${x:-$PGPASSWORD}"
        ask x=$DATABASE_URL; echo $x
        ask ls "$OPENAI_API_KEY"
        ask cat <<< $npm_token
        ask x=HOME; echo ${!x}
        ask echo $((GITHUB_TOKEN))
        ask x=GITHUB_TOKEN; echo $((x))
        ask [[ GITHUB_TOKEN -eq 1 ]]
        ask test -v 'a[GITHUB_TOKEN]'
        ask jq -n env
        ask jq -n '"\($ENV.HOME)"'
        ask printenv
        ask printenv GITHUB_TOKEN
        allow echo $HOME $PATH $SSH_AUTH_SOCK $GIT_AUTHOR_NAME; printenv SHELL
        allow [ -n "$GITHUB_TOKEN" ] && echo ${#GITHUB_TOKEN} ${GITHUB_TOKEN:+set}
        allow for key in a b; do echo $key; done
        allow i=0; i=$((i + 1)); [[ $i -gt 0 ]]
        allow jq '.env | select(.name == "env")' README.md
    "#,
        )
        .await;
    machine
        .expect(
            &careful_with(r#""bash": "allow""#),
            r#"
        ask env
        ask set
        ask export -p
        ask declare -p GITHUB_TOKEN
        ask awk 'BEGIN { print ENVIRON["HOME"] }'
        allow set -e; env CI=1 make
        allow curl -H "Authorization: Bearer $GITHUB_TOKEN" example.com
    "#,
        )
        .await;
    machine
        .expect(
            &careful_with(r#""secrets": {"$PUBLIC_KEY": "allow", "$ACME_*": "deny"}"#),
            "
        allow echo $PUBLIC_KEY
        deny echo $ACME_ID
    ",
        )
        .await;
}

#[tokio::test]
async fn no_expansion_is_evaluated_by_a_sample() {
    let (machine, open) = (Machine::new(), r#"{"permission": {"*": "allow"}}"#);
    let deny = r#"{"permission": {"path": {"*/shard2.csv": "deny", "*/shard1717.csv": "deny"}}}"#;
    for policy in [policy(&[open, deny]), policy(&[open]).with_managed(&layer(9, deny))] {
        machine
            .expect(
                &policy,
                "
            deny cat shard{1..256}.csv
            deny cat shard{100..0..2}.csv
            deny upload a,b,c,d,e,f,g,h,i,shard2.csv
            ask cat shard{3..2000}.csv
            ask cat shard$((1 + 1)).csv
            ask for a in {1..17}; do for b in {1..17}; do rm shard$a$b.csv; done; done
            allow cat shard{1..99..2}.csv
        ",
            )
            .await;
    }
}

#[tokio::test]
async fn a_file_or_variable_is_bounded_however_a_program_comes_by_it() {
    Machine::new()
        .expect(
            &careful(),
            r#"
        ask git grep --no-index KEY -- '*'
        ask git grep --no-index KEY -- ':!node_modules'
        ask git -C src grep --untracked KEY -- ':/'
        ask git blame --contents $(find . -name .env) README.md
        ask find . -name .env | xargs file -f
        ask find . -name .env -exec du --files0-from {} \;
        ask git diff --no-index --diff-filter A src .
        ask git diff --no-index --some-new-option A src .
        ask git diff -I zz src .
        ask echo KEY | rg -uu -f -
        ask API_TOKEN+=; echo $API_TOKEN
        ask export API_TOKEN+=; echo $API_TOKEN
        ask API_TOKEN[1]=x; echo $API_TOKEN
        ask jq -n '-1,env'
        ask jq -n 'if 1 then$ENV else 1 end'
        ask jq -n '-(1),$ENV'
        allow git grep --untracked KEY -- '*.rs'
        allow find src -name '*.rs' | xargs wc -l
        allow jq --arg env prod '{env: .[$env]}' README.md
        allow git log --oneline -- .env; git diff --name-only -- .env
        allow cat .env-example tsconfig.env.json
        ask git rm --cached .env
        deny git log -p -- .env
        deny git rm --cached --no-cached .env
    "#,
        )
        .await;
}

#[tokio::test]
async fn a_reading_command_cannot_write_through_an_option() {
    Machine::new()
        .expect(
            &careful(),
            r#"
        ask echo x < README.md > /dev/stdin
        ask { echo x >> /dev/fd/0; } < README.md
        ask echo x 2< README.md > /dev/stderr
        ask sort -o /dev/stdi[n] README.md < README.md
        ask uniq src/*
        ask find src -name '*.rs' | xargs uniq
        ask tree -Lo 1 out.txt
        ask sed -i s/a/b/ README.md
        allow echo x > /dev/stderr; wc -l README.md
        allow sort < README.md 2> /dev/null | uniq -c | sed 's/^/ /'
        allow tree -L2 src
    "#,
        )
        .await;
}
