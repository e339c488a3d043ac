//! Who may use the console, and the figures behind its charts.

use byleave_proto::v1::*;
use byleave_tests::{Agent, Client, Execute, Sandbox, Server, reason};
use reqwest::{Method, Response, StatusCode, redirect::Policy};
use serde_json::json;

#[derive(Clone, Default)]
struct Tab {
    url: String,
    cookie: String,
    key: String,
}

impl Tab {
    async fn send(&self, method: Method, path: &str, form: &[(&str, &str)]) -> Response {
        let http = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
        let request = http
            .request(method, format!("{}/console/{path}", self.url))
            .header("cookie", &self.cookie);
        request.header("x-byleave-key", &self.key).form(form).send().await.unwrap()
    }

    async fn sign_in(client: &Client, proof: &str) -> Result<Self, StatusCode> {
        let tab = Self { url: client.url.clone(), ..Self::default() };
        let reply = tab.send(Method::POST, "sign-in", &[("proof", proof)]).await;
        let set =
            reply.headers().get("set-cookie").ok_or(reply.status())?.to_str().unwrap().to_owned();
        assert!(set.contains("HttpOnly") && set.contains("SameSite=Lax"), "{set}");
        Ok(Self {
            cookie: set.split(';').next().unwrap().to_owned(),
            key: reply.text().await.unwrap(),
            ..tab
        })
    }

    async fn allow(&self, gate_id: &str) -> StatusCode {
        self.send(Method::POST, &format!("gates/{gate_id}/answer"), &[("option", "allow")])
            .await
            .status()
    }
}

#[tokio::test]
async fn a_link_works_once_and_a_sign_in_ends_with_its_token() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let member = admin.issue(Role::Member, "member").await;
    let link =
        member.gateway().create_sign_in(CreateSignInRequest {}).await.unwrap().into_inner().url;
    let code = link.split_once('#').unwrap().1;
    let tab = Tab::sign_in(&admin, code).await.unwrap();
    assert_eq!(Tab::sign_in(&admin, code).await.err(), Some(StatusCode::UNAUTHORIZED));
    let inbox = tab.send(Method::GET, "inbox", &[]).await;
    assert!(
        inbox.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .starts_with("default-src 'none'")
    );
    assert_eq!(inbox.status(), StatusCode::OK);

    let list = ListTokensRequest { owner: "member".into(), ..Default::default() };
    let token_id =
        admin.gateway().list_tokens(list).await.unwrap().into_inner().tokens.remove(0).id;
    admin
        .gateway()
        .revoke_token(RevokeTokenRequest { token_id, ..Default::default() })
        .await
        .unwrap();
    for page in [
        "inbox",
        "inbox/live",
        "runs",
        "decisions",
        "grants",
        "policies",
        "projects",
        "charts",
        "gates/x/card",
    ] {
        assert_eq!(
            tab.send(Method::GET, page, &[]).await.status(),
            StatusCode::SEE_OTHER,
            "{page}"
        );
    }
}

#[tokio::test]
async fn roles_hold_and_a_cookie_alone_changes_nothing() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let gate_id = Agent::topic(&admin).await.bash("make").await.gate_id;
    assert_eq!(
        Tab::sign_in(&admin, &sandbox.state("tokens/agent")).await.err(),
        Some(StatusCode::FORBIDDEN)
    );
    let member =
        Tab::sign_in(&admin, &admin.issue(Role::Member, "member").await.token).await.unwrap();
    assert_eq!(member.allow(&gate_id).await, StatusCode::NOT_FOUND);
    assert!(
        !member
            .send(Method::GET, "inbox?everyone=true", &[])
            .await
            .text()
            .await
            .unwrap()
            .contains(&gate_id)
    );

    let draft = [("scope", "default"), ("text", "{}"), ("base", "0"), ("replaces", "0")];
    for step in ["policies/review", "policies/save"] {
        assert_eq!(member.send(Method::POST, step, &draft).await.status(), StatusCode::FORBIDDEN);
    }

    let own = Tab::sign_in(&admin, &admin.token).await.unwrap();
    let cookie = own.cookie.split_once('=').unwrap().1;
    assert_eq!(
        Tab { key: cookie.into(), ..own.clone() }.allow(&gate_id).await,
        StatusCode::FORBIDDEN
    );
    assert_eq!(
        reason(Client::new(&admin.url, cookie).answer(&gate_id, "allow").await),
        "UNAUTHENTICATED"
    );
    assert_eq!(own.allow(&gate_id).await, StatusCode::OK);
}

#[tokio::test]
async fn of_several_edits_of_one_version_one_is_saved() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let set = async |number: u32, edited: u64| {
        let request = SetPolicyRequest {
            request_id: format!("{number}-{edited}"),
            text: format!("{{}} // {number}"),
            replaces_version: Some(edited),
            ..Default::default()
        };
        admin.permission().set_policy(request).await.map(|set| set.into_inner().policy.unwrap())
    };
    for edited in [0, 1] {
        let tries = futures::future::join_all((0..4).map(|number| set(number, edited))).await;
        let winner = tries.iter().position(Result::is_ok).unwrap();
        let lost = Vec::from_iter(tries.into_iter().filter(Result::is_err).map(reason));
        assert_eq!(lost, ["CONFLICT"; 3]);
        assert_eq!(set(winner as u32, edited).await.unwrap().version, edited + 1, "a retry");
    }
}

#[tokio::test]
async fn the_suggested_rule_ends_the_asks_that_it_is_suggested_for() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::in_dir(&admin, &sandbox.path("work")).await;
    let commands = ["npm test > out/a.log", "npm test -- x > out/b.log"];
    for command in commands {
        admin.answer(&agent.bash(command).await.gate_id, "allow").await.unwrap();
    }
    agent.bash("sudo make").await;
    let summary = async || {
        admin
            .permission()
            .summarize_decisions(SummarizeDecisionsRequest::default())
            .await
            .unwrap()
            .into_inner()
    };
    let before = summary().await;
    assert_eq!(
        (before.answer_seconds.len(), before.counts.iter().map(|count| count.count).sum()),
        (2, 3u64)
    );
    let [first, second] = &before.frequent_asks[..] else { panic!("{before:#?}") };
    assert_eq!((first.count, first.allowed, second.suggested.len()), (2, 2, 0));

    let mut rules = json!({"path_write": {"*": "ask"}});
    for GrantPattern { surface, pattern } in &first.suggested {
        rules[surface][pattern] = json!("allow");
    }
    sandbox
        .json(&[
            "policy",
            "set",
            &sandbox.write("policy.json", json!({"permission": rules}).to_string()),
        ])
        .await;
    for command in commands {
        assert_eq!(agent.bash(command).await.verdict(), Verdict::Allow);
    }
    assert_eq!(summary().await.frequent_asks.len(), 1);
}

#[tokio::test]
async fn suggested_rules_lift_no_deny_and_allow_only_what_was_not_refused() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut rules =
        json!({"bash": {"echo *": "allow"}, "path_write": {"*": "ask", "*.lock": "deny"}});
    admin.set_policy(&json!({"permission": rules}).to_string()).await;
    let mut agent = Agent::bound(&admin, &admin.register(&sandbox.dir("shop")).await).await;
    for (command, option) in [
        ("echo x > notes.txt", "allow"),
        ("git stash list", "allow"),
        ("git commit -m one", "allow"),
        ("git push --force", "allow"),
        ("./sync --token abc123", "allow"),
        ("make ship", "allow"),
        ("make ship", "deny"),
    ] {
        admin.answer(&agent.bash(command).await.gate_id, option).await.unwrap();
    }
    let summary =
        admin.permission().summarize_decisions(SummarizeDecisionsRequest::default()).await.unwrap();
    let mut suggested = Vec::new();
    for ask in summary.into_inner().frequent_asks {
        assert_eq!(ask.project_id, agent.run.bound_project_id);
        for GrantPattern { surface, pattern } in ask.suggested {
            rules[&surface][&pattern] = json!("allow");
            suggested.push(pattern);
        }
    }
    suggested.sort();
    assert_eq!(suggested, ["./notes.txt", "git commit -m one", "git stash list"]);

    admin.set_policy(&json!({"permission": rules}).to_string()).await;
    assert_eq!(agent.bash("echo y > notes.txt").await.verdict(), Verdict::Allow);
    assert_eq!(agent.bash("echo x > Cargo.lock").await.verdict(), Verdict::Deny);
    assert_eq!(agent.bash("git commit -m one --no-verify").await.verdict(), Verdict::Ask);
}

#[tokio::test]
async fn a_first_token_ends_those_before_it_and_their_sign_ins() {
    let sandbox = Sandbox::new();
    let (mut server, mut admin) = Server::local(&sandbox).await;
    for secret in ["a".repeat(32), "b".repeat(32)] {
        let tab = Tab::sign_in(&admin, &admin.token).await.unwrap();
        sandbox.byleave(&["shutdown"]).env("BYLEAVE_TOKEN", &admin.token).run().await.success();
        let mut serve = sandbox.byleave(&["serve"]);
        serve.env("BYLEAVE_ADMIN_TOKEN", &secret);
        server = Server::start(serve).await;
        let old = Client::new(&server.url, &admin.token);
        assert_eq!(
            reason(old.gateway().get_server_info(GetServerInfoRequest {}).await),
            "UNAUTHENTICATED"
        );
        assert_eq!(
            Tab { url: server.url.clone(), ..tab }.allow("any").await,
            StatusCode::UNAUTHORIZED
        );
        admin = Client::new(&server.url, &secret);
    }
    let token_id = admin
        .gateway()
        .get_server_info(GetServerInfoRequest {})
        .await
        .unwrap()
        .into_inner()
        .token_id;
    assert_eq!(
        reason(
            admin
                .gateway()
                .revoke_token(RevokeTokenRequest { token_id, ..Default::default() })
                .await
        ),
        "INVALID_ARGUMENT"
    );
    drop(server);
}
