//! Real Claude Code under `byleave run`, on a team's server.

use byleave_proto::v1::*;
use byleave_tests::{Cluster, Execute, Model, RealHost, eventually};

use super::person::{Person, rpc};

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_killed_runners_token_ends_with_its_session() {
    let (cluster, host) = (Cluster::start(None).await, RealHost::Claude);
    let ann = Person::member(&cluster.admin, "ann").await;
    let model = Model::start([host.bash("touch released")]).await;
    host.set_up(&ann.laptop, &model);
    let tokens = async || rpc!(ann, gateway.list_tokens(ListTokensRequest {})).unwrap().tokens;
    let before = tokens().await.len();
    let runner = host.run(&ann.laptop, &model, &["Release it"]).envs(ann.env()).start();
    let stamp = ann.next_gate("ask").await.stamp.unwrap();
    let made = tokens().await.split_off(before);
    assert_eq!(Vec::from_iter(made.iter().map(|token| &token.session_id)), [&stamp.session_id]);

    drop(runner);
    // A stop spares the minute that the lease takes, whose end `offboarding` tests.
    ann.byleave(&["stop", &stamp.run_id]).await.success();
    eventually("the token to end", async || (tokens().await.len() == before).then_some(())).await;
}
