//! Webhooks and the desktop.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{Router, extract::Path, response::IntoResponse, routing::post};
use byleave_proto::v1::Verdict;
use byleave_tests::{Agent, Client, Execute, Sandbox, Server, eventually, postgres_database};
use hmac::{Hmac, Mac};
use http::{HeaderMap, StatusCode};
use tokio::net::TcpListener;

struct Post {
    to: String,
    headers: HeaderMap,
    body: String,
    at: Instant,
}

/// Takes posts to `/NAME`. `flaky` fails the first, `busy` and `closed` put it off, `gone` wants
/// none, and `hung` never answers.
#[derive(Clone, Default)]
pub struct Receiver(Arc<Mutex<Vec<Post>>>);

impl Receiver {
    /// Also returns the settings of a webhook for each name and format.
    pub async fn start(webhooks: &[(&str, &str)]) -> (Self, String) {
        let (receiver, listener) =
            (Self::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (address, seen) = (listener.local_addr().unwrap(), receiver.clone());
        let take = async move |Path(name): Path<String>, headers: HeaderMap, body: String| {
            seen.0.lock().unwrap().push(Post {
                to: name.clone(),
                headers,
                body,
                at: Instant::now(),
            });
            let is_first = seen.got(&name).len() == 1;
            let later =
                |when| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", when)]).into_response();
            match name.as_str() {
                "hung" => std::future::pending().await,
                "flaky" if is_first => StatusCode::BAD_GATEWAY.into_response(),
                "busy" if is_first => later("4"),
                "closed" => later("Fri, 01 Jan 2100 00:00:00 GMT"),
                "gone" => StatusCode::GONE.into_response(),
                _ => StatusCode::OK.into_response(),
            }
        };
        tokio::spawn(
            axum::serve(listener, Router::new().route("/{name}", post(take))).into_future(),
        );
        let table = |(name, format): &(&str, &str)| {
            format!(
                "[webhook.{name}]\nurl = 'http://{address}/{name}'\nformat = '{format}'\nsecret = 'whsec_a2V5'\n"
            )
        };
        (receiver, webhooks.iter().map(table).collect())
    }

    pub fn got(&self, name: &str) -> Vec<(HeaderMap, String)> {
        self.0
            .lock()
            .unwrap()
            .iter()
            .filter(|post| post.to == name)
            .map(|post| (post.headers.clone(), post.body.clone()))
            .collect()
    }

    /// The times between one post and the next. A slow machine only makes them longer.
    fn gaps(&self, name: &str) -> Vec<Duration> {
        let posts = self.0.lock().unwrap();
        let times = Vec::from_iter(posts.iter().filter(|post| post.to == name).map(|post| post.at));
        times.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    pub async fn wait_for(&self, name: &str, count: usize) -> Vec<(HeaderMap, String)> {
        eventually(name, async || Some(self.got(name)).filter(|got| got.len() >= count)).await
    }
}

#[tokio::test]
async fn each_receiver_gets_a_signed_link_and_no_evidence_whatever_the_others_do() {
    let sandbox = Sandbox::new();
    let (receiver, settings) = Receiver::start(&[
        ("flaky", "json"),
        ("hung", "json"),
        ("slack", "slack"),
        ("ntfy", "ntfy"),
    ])
    .await;
    sandbox.configure(&format!("public_url = 'https://byleave.example/'\n{settings}"));
    let (mut server, admin) = Server::local(&sandbox).await;
    let mut agent =
        Agent::topic(&admin.issue(byleave_proto::v1::Role::Agent, "<!channel>").await).await;
    let id = agent.bash("make hunter2").await.gate_id;
    receiver.wait_for("hung", 1).await;
    assert_eq!(agent.bash("pwd").await.verdict(), Verdict::Allow);

    for (name, tries) in [("flaky", 2), ("slack", 1), ("ntfy", 1)] {
        let (headers, body) = receiver.wait_for(name, tries).await.pop().unwrap();
        let whole = format!("{headers:?}{body}");
        assert!(
            whole.contains(&format!("https://byleave.example/console/gates/{id}"))
                && !whole.contains("hunter2"),
            "{whole}"
        );
        let signed = format!("{id}.{}.{body}", headers["webhook-timestamp"].to_str().unwrap());
        let mac = Hmac::<sha2::Sha256>::new_from_slice(b"key")
            .unwrap()
            .chain_update(signed)
            .finalize()
            .into_bytes();
        assert_eq!(
            headers["webhook-signature"],
            format!("v1,{}", data_encoding::BASE64.encode(&mac))
        );
    }
    assert!(receiver.got("slack")[0].1.contains("&lt;!channel&gt;"));

    server.process.kill().await;
    server.restart().await;
    let next =
        Agent::topic(&Client::new(&server.url, &admin.token)).await.bash("make").await.gate_id;
    assert!(
        receiver.wait_for("slack", 2).await[1].1.contains(&next),
        "a restart sent the first again"
    );
}

#[tokio::test]
async fn a_local_server_tells_the_desktop() {
    let sandbox = Sandbox::new();
    sandbox.write("state/config.toml", "");
    let told = sandbox.path("told");
    sandbox.script("notify-send", &format!("echo \"$@\" > {told}"));
    let (_server, admin) = Server::local(&sandbox).await;
    let id = Agent::topic(&admin).await.bash("make").await.gate_id;
    eventually("the notification", async || {
        std::fs::read_to_string(&told).ok().filter(|said| said.contains(&id))
    })
    .await;
}

#[tokio::test]
async fn a_receiver_is_left_alone_for_as_long_as_it_asks() {
    let sandbox = Sandbox::new();
    let (receiver, settings) =
        Receiver::start(&[("busy", "json"), ("closed", "json"), ("gone", "json")]).await;
    sandbox.configure(&settings);
    let (server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    agent.bash("make").await;
    let noted = async || {
        let log = server.process.errors();
        ["wait 4 seconds", "wait 3600 seconds", "is gone"]
            .iter()
            .all(|said| log.contains(said))
            .then_some(())
    };
    eventually("the three refusals", noted).await;
    agent.bash("make more").await;

    receiver.wait_for("busy", 3).await;
    assert!(receiver.gaps("busy")[0] >= Duration::from_secs(4));
    assert_eq!((receiver.got("closed").len(), receiver.got("gone").len()), (1, 1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn replicas_send_slack_one_a_second_between_them() {
    let (receiver, settings) = Receiver::start(&[("slack", "slack")]).await;
    let (homes, database) = ([Sandbox::new(), Sandbox::new()], postgres_database().await);
    let mut servers = Vec::new();
    for home in &homes {
        home.configure(&settings);
        servers.push(Server::start(home.byleave(&["serve", "--database", &database])).await);
    }
    let admin = Client::new(&servers[1].url, &homes[1].state("tokens/admin"));
    let (mut agent, mut ids) = (Agent::topic(&admin).await, Vec::new());
    for target in 0..4 {
        ids.push(agent.bash(&format!("make {target}")).await.gate_id);
    }
    let got = receiver.wait_for("slack", ids.len()).await;
    assert!(ids.iter().all(|id| got.iter().any(|(_, body)| body.contains(id))), "{got:?}");
    let gaps = receiver.gaps("slack");
    assert!(gaps.iter().all(|gap| gap.as_secs() >= 1), "{gaps:?}");
}

#[tokio::test]
async fn only_json_needs_a_secret_and_only_ntfy_takes_a_token() {
    let (receiver, settings) = Receiver::start(&[("slack", "slack"), ("ntfy", "ntfy")]).await;
    let sandbox = Sandbox::new();
    sandbox.configure(&(settings.replace("secret = 'whsec_a2V5'\n", "") + "token = 'tk_made_up'"));
    let (_server, admin) = Server::local(&sandbox).await;
    Agent::topic(&admin).await.bash("make").await;
    assert_eq!(receiver.wait_for("ntfy", 1).await[0].0["authorization"], "Bearer tk_made_up");
    let (headers, _) = &receiver.wait_for("slack", 1).await[0];
    assert!(!headers.contains_key("authorization") && !headers.contains_key("webhook-signature"));

    for (keys, cause) in [
        ("", "needs a `secret`"),
        ("format = 'slack'\nsecret = 'whsec_?'", "base64"),
        ("format = 'slack'\ntoken = 'a'", "only an ntfy"),
        ("format = 'ntfy'\ntoken = 'a b'", "one word"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.configure(&format!("[webhook.a]\nurl = '{}'\n{keys}", admin.url));
        let refusal = sandbox.byleave(&["serve"]).run().await.failure();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
