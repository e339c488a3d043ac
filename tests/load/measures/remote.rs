//! The round trips of a hook whose call names paths, to a server that cannot see its disk.

use std::time::Duration;

use byleave_proto::v1::Role;
use byleave_tests::{
    Client, Execute, HostSession, Proxy, Sandbox, Server, certificates, permission,
};
use serde_json::json;

use crate::{
    Effort,
    drive::{ms, quantile, time},
    report::{Report, Target::AtMost},
};

const ROUND_TRIP: Duration = Duration::from_millis(40);

/// A path, a glob and a search. The starter policy allows each.
const COMMANDS: [&str; 3] = ["cat src/cart.rs", "wc -l src/*.rs", "grep -rn total src"];

#[derive(Clone, Copy, PartialEq)]
enum Setup {
    Plain,
    Tls,
    Pinned,
}

pub async fn run(effort: Effort, report: &mut Report) {
    for (name, setup) in
        [("plain", Setup::Plain), ("TLS", Setup::Tls), ("TLS, pinned", Setup::Pinned)]
    {
        let near = median_ms(setup, Duration::ZERO, effort).await;
        let far = median_ms(setup, ROUND_TRIP, effort).await;
        report.figure(&format!("hook to a server 40 ms away, {name}: median ms"), far, None);
        report.figure("  the same with no delay", near, None);
        let target = (setup != Setup::Pinned).then_some(AtMost(1.0));
        report.figure("  round trips", ((far - near) / ms(ROUND_TRIP)).round(), target);
    }
}

async fn median_ms(setup: Setup, round_trip: Duration, effort: Effort) -> f64 {
    let (home, laptop) = (Sandbox::new(), Sandbox::new());
    let ([ca, chain, key], mut serve) = (certificates(&home).await, home.byleave(&["serve"]));
    if setup != Setup::Plain {
        serve.args(["--tls-cert", &chain, "--tls-key", &key]);
    }
    let server = Server::start(serve).await;
    let admin = Client::trusting(&server.url, &home.state("tokens/admin"), Some(&ca));
    let token = admin.issue(Role::Agent, "").await.token;
    let proxy = Proxy::delayed(&server.url, round_trip).await;
    let url = proxy.instead_of(&server.url);

    laptop.write("home/shop/src/cart.rs", "fn total() {}\n");
    let session = HostSession::new(&laptop, &laptop.repository("home/shop").await);
    let mut hook = session.hook();
    hook.envs([("BYLEAVE_URL", &url), ("BYLEAVE_TOKEN", &token)]);
    match setup {
        Setup::Pinned => hook.args(["--server", &url, "--ca", &ca]),
        _ => hook.env("BYLEAVE_CA", &ca),
    };
    hook.start_with(session.payload("SessionStart", json!({}))).finish().await.success();
    let mut times = Vec::new();
    for command in COMMANDS.iter().cycle().take(effort.pick(30, 3)) {
        let call = async {
            let reply = hook.start_with(session.bash(command)).finish().await.json();
            assert_eq!(permission(&reply).0, "allow", "{reply}");
        };
        times.push(time(call).await);
    }
    quantile(times, 0.5)
}
