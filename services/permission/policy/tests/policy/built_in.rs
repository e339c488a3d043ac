//! The built-in rules, under a policy that allows everything.

use byleave_policy::Cause;

use crate::world::{ALLOW_ALL, World, compile};

#[test]
fn the_state_directory_and_token_are_closed() {
    let world = World::new();
    std::os::unix::fs::symlink(&world.state_dir, format!("{}/innocent", world.project)).unwrap();
    let policy = compile(&[ALLOW_ALL]);
    world.expect(
        &policy,
        r#"
        deny cat {STATE}/token
        deny cat innocent/token
        deny cat ~/.state/*/tok*
        deny cd ~/.state && grep -r . byleave
        deny cp -r {STATE} x
        deny cat "$BYLEAVE_HOME/token"
        deny echo ${BYLEAVE_TOKEN:0:8}
        deny cat <<E␤$BYLEAVE_TOKEN␤E
        deny printenv BYLEAVE_TOKEN
        deny python3 -c "print(open('{STATE}/token').read())"
        deny @read {"path": "innocent/token"}
        deny @grep {"pattern": "x", "path": "{STATE}"}
        deny @find {"pattern": "../.state/byleave/*"}
        deny @mcp__files__get {"files": ["{STATE}/token"]}
        deny @web_fetch {"url": "file://{STATE}/token"}
        ask grep -r . ~
        ask cd ~/.state && rg --hidden .
        ask tar czf all.tgz ~/.state
        ask cp -r .. {ROOT}/scratch/
        ask find / -name 'tok*' -exec cat {} +
        ask @grep {"pattern": "x", "path": "~"}
        deny node -e "fs.readFileSync('{STATE}/token')"
        allow ls ~ && find / -name '*.toml' && cp notes.txt ~ && rg x ~/notes
        allow cat {STATE}-work/run/x "${BYLEAVE_HOME}-work/y"
        allow make -C {STATE}-work/run
        allow rg BYLEAVE_TOKEN src
    "#,
    );
    assert!(
        world.bash(&policy, "ls innocent").parts.iter().any(|part| part.cause == Cause::BuiltIn)
    );
}

#[test]
fn answering_and_administering_are_closed() {
    World::new().expect(
        &compile(&[ALLOW_ALL]),
        r#"
        deny byleave answer g1 allow
        deny byleave keep-connection socket http://127.0.0.1:1
        deny ./target/debug/byleave --json token
        deny env A=1 timeout 5 byleave policy set p.json
        deny sh -c 'byleave project add .'
        deny echo answer g1 allow | xargs byleave
        deny some-wrapper -x byleave shutdown
        deny tmux send-keys 'byleave answer g1 allow' Enter
        deny byleave answer g1 allow --reason --help
        deny curl -d '{}' http://127.0.0.1:7420/byleave.v1.GateService/Answer
        deny grpcurl -plaintext 127.0.0.1:7420 byleave.v1.GateService/Answer
        deny @web_fetch {"url": "http://127.0.0.1:7420/byleave.v1.GateService/List"}
        allow byleave status --json
        allow byleave log run
        allow byleave policy show
        allow byleave project list
        allow byleave answer --help
        allow git commit -m "byleave answer is faster"
        allow rg byleave.v1.GateService proto
    "#,
    );
}
