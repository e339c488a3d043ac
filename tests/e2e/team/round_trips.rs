//! A hook's call to a team's server: one request, on a connection that is already open.

use std::fs;

use byleave_tests::{Cluster, Execute, HostSession, Proxy, Signal, eventually, permission};
use serde_json::json;

use super::person::Person;
use crate::observability::{metrics, with_metrics};

/// Ann's laptop, with a repository, logged in to a server behind a proxy.
struct Office {
    cluster: Cluster,
    proxy: Proxy,
    ann: Person,
}

impl Office {
    async fn new() -> Self {
        let cluster = with_metrics(None).await;
        let (ann, proxy) =
            (Person::member(&cluster.admin, "ann").await, Proxy::to(&cluster.admin.url).await);
        ann.log_in(&proxy.url()).await;
        ann.laptop.write("home/shop/src/cart.rs", "fn total() {}\n");
        ann.laptop.write("home/shop/fixture.dat", "made up\n");
        ann.laptop.repository("home/shop").await;
        Self { cluster, proxy, ann }
    }

    async fn start_session(&self) -> HostSession<'_> {
        let session = HostSession::new(&self.ann.laptop, &self.ann.laptop.path("home/shop"));
        session.reply(session.payload("SessionStart", json!({}))).await;
        self.until_kept(&session).await;
        session
    }

    /// Returns once a call needs no new connection.
    async fn until_kept(&self, session: &HostSession<'_>) {
        eventually("a call on a kept connection", async || {
            let before = self.proxy.connections();
            assert_eq!(permission(&session.reply(session.bash("pwd")).await).0, "allow");
            (self.proxy.connections() == before).then_some(())
        })
        .await;
    }

    /// The decision on a call, and how many requests it took.
    async fn decide(&self, session: &HostSession<'_>, payload: String) -> (String, u32) {
        let before = self.host_events().await;
        let decision = permission(&session.reply(payload).await).0.to_owned();
        (decision, self.host_events().await - before)
    }

    async fn host_events(&self) -> u32 {
        let page = metrics(&self.cluster, "gateway").await;
        let counts = page.lines().filter(|line| {
            line.starts_with("byleave_requests_total") && line.contains("HandleHostEvent")
        });
        counts.map(|line| line.rsplit_once(' ').unwrap().1.parse::<u32>().unwrap()).sum()
    }
}

#[tokio::test]
async fn a_call_that_names_paths_takes_one_request_and_no_new_connection() {
    let office = Office::new().await;
    let (session, laptop) = (office.start_session().await, &office.ann.laptop);
    laptop.link("home/shop/notes.txt", laptop.write("home/shop/.env", "KEY=made-up"));
    let read = |path| {
        session.payload("PreToolUse-Read", json!({"tool_input": {"file_path": laptop.path(path)}}))
    };
    let new_file = json!({"file_path": laptop.path("home/shop/src/new.rs"), "content": ""});
    let connections = office.proxy.connections();
    for (payload, expected) in [
        (session.bash("cat src/cart.rs"), "allow"),
        (session.bash("wc -l src/*.rs"), "allow"),
        (session.bash("grep -rn total src"), "allow"),
        (session.payload("PreToolUse-Write", json!({"tool_input": new_file})), "allow"),
        (read("home/shop/src/cart.rs"), "allow"),
        (read("home/shop/notes.txt"), "deny"),
        (session.bash("cat *.txt"), "deny"),
    ] {
        assert_eq!(
            office.decide(&session, payload.clone()).await,
            (expected.into(), 1),
            "{payload}"
        );
    }
    assert_eq!(office.proxy.connections(), connections);
    let people = office
        .cluster
        .admin
        .gateway()
        .list_tokens(byleave_proto::v1::ListTokensRequest::default())
        .await;
    assert!(!format!("{people:?}").contains("tonic"), "the server must see byleave's version");
}

#[tokio::test]
async fn saved_rules_that_are_out_of_date_or_damaged_change_no_verdict() {
    let office = Office::new().await;
    let (session, admin) = (office.start_session().await, &office.cluster.admin);
    // Under the saved rules, nobody would look whether git tracks the file.
    let secrets = json!({"*.dat": {"action": "deny", "unlessTracked": true}});
    admin.set_policy(&json!({"permission": {"*": "allow", "secrets": secrets}}).to_string()).await;
    let search = || session.bash("grep -r total .");
    let (decision, requests) = office.decide(&session, search()).await;
    assert!(decision == "allow" && requests > 1, "{decision} after {requests}");
    assert_eq!(office.decide(&session, search()).await, ("allow".into(), 1));

    for saved in fs::read_dir(office.ann.laptop.path("state/rules")).unwrap() {
        fs::write(saved.unwrap().path(), "damaged").unwrap();
    }
    office.ann.laptop.write("home/shop/new.dat", "made up");
    let read = || session.bash("cat new.dat");
    assert_eq!(office.decide(&session, read()).await, ("deny".into(), 2));
    assert_eq!(office.decide(&session, read()).await, ("deny".into(), 1));
}

#[tokio::test]
async fn a_keeper_that_is_killed_frozen_or_cut_off_only_slows_a_call() {
    let office = Office::new().await;
    let (session, laptop) = (office.start_session().await, &office.ann.laptop);
    for fault in [Some(Signal::Kill), Some(Signal::Stop), None] {
        match fault {
            Some(signal) => laptop.signal_connection_keepers(signal),
            None => office.proxy.open(&office.cluster.admin.url),
        }
        let before = office.ann.decisions().await.len();
        assert_eq!(permission(&session.reply(session.bash("cat src/cart.rs")).await).0, "allow");
        assert_eq!(office.ann.decisions().await.len(), before + 1);
        office.until_kept(&session).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_keeper_has_no_token() {
    let office = Office::new().await;
    let Office { ann, .. } = &office;
    let session = HostSession::new(&ann.laptop, &ann.laptop.path("home/shop"));
    session.hook().envs(ann.env()).start_with(session.bash("pwd")).finish().await.success();
    let keeper = eventually("a keeper", async || ann.laptop.connection_keepers().pop()).await;
    for file in ["environ", "cmdline"] {
        assert!(
            !fs::read_to_string(format!("/proc/{keeper}/{file}")).unwrap().contains(&ann.token)
        );
    }
}
