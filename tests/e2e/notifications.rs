//! Webhooks and the desktop.

use std::sync::{Arc, Mutex};

use axum::{Router, extract::Path, routing::post};
use byleave_proto::v1::Verdict;
use byleave_tests::{Agent, Sandbox, Server, eventually};
use hmac::{Hmac, Mac};
use http::{HeaderMap, StatusCode};
use tokio::net::TcpListener;

/// Takes posts to `/NAME`. `flaky` fails the first, and `hung` never answers.
#[derive(Clone, Default)]
pub struct Receiver(Arc<Mutex<Vec<(String, HeaderMap, String)>>>);

impl Receiver {
    /// Also returns the settings of a webhook for each name and format.
    pub async fn start(webhooks: &[(&str, &str)]) -> (Self, String) {
        let (receiver, listener) =
            (Self::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (address, seen) = (listener.local_addr().unwrap(), receiver.clone());
        let take = async move |Path(name): Path<String>, headers: HeaderMap, body: String| {
            seen.0.lock().unwrap().push((name.clone(), headers, body));
            match name.as_str() {
                "hung" => std::future::pending().await,
                "flaky" if seen.got("flaky").len() == 1 => StatusCode::BAD_GATEWAY,
                _ => StatusCode::OK,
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
            .filter(|(to, ..)| to == name)
            .map(|(_, headers, body)| (headers.clone(), body.clone()))
            .collect()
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
    let next = Agent::topic(&byleave_tests::Client::new(&server.url, &admin.token))
        .await
        .bash("make")
        .await
        .gate_id;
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
