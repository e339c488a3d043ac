//! How people get to a team's server: single sign-on, `login` and limited tokens.

mod providers;

use std::collections::BTreeMap;

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Execute, HostSession, Process, Proxy, Sandbox, Server, eventually, permission,
    reason, tools,
};
use reqwest::{Url, header, redirect::Policy};

fn line_after(output: &str, start: &str) -> String {
    output.lines().find_map(|line| line.strip_prefix(start)).unwrap().to_owned()
}

/// Follows redirects with cookies, as `person`. Returns the last status and page.
async fn browse(start: &str, person: &str, keeps_cookie: fn(&str) -> bool) -> (u16, String) {
    let http = reqwest::Client::builder().redirect(Policy::none()).build().unwrap();
    let (mut url, mut jar) = (Url::parse(start).unwrap(), BTreeMap::<String, String>::new());
    loop {
        let cookies = Vec::from_iter(jar.iter().map(|(name, value)| format!("{name}={value}")));
        let request = http.get(url.clone()).header(header::COOKIE, cookies.join("; "));
        let reply = request.header("x-person", person).send().await.unwrap();
        for set in reply.headers().get_all(header::SET_COOKIE) {
            let pair = set.to_str().unwrap().split(';').next().unwrap().split_once('=');
            let kept = pair.filter(|(name, _)| keeps_cookie(name));
            jar.extend(kept.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        match reply.headers().get(header::LOCATION) {
            Some(next) => url = url.join(next.to_str().unwrap()).unwrap(),
            None => return (reply.status().as_u16(), reply.text().await.unwrap()),
        }
    }
}

async fn provider(home: &Sandbox, public_url: &str) -> (Process, String) {
    let mut node = home.command(tools::pinned("node"));
    node.arg(tools::repository("tests/e2e/sign_in/provider.mjs"));
    node.arg(tools::pinned("oidc-provider")).arg(format!("{public_url}/console/oidc/callback"));
    let mut process = node.start();
    let issuer = line_after(&process.expect("issuer http").await, "issuer ");
    (process, issuer)
}

#[tokio::test]
#[ignore = "needs oidc-provider: run tests/full.sh"]
async fn single_sign_on_gives_the_role_of_a_persons_groups() {
    let (home, ingress) = (Sandbox::new(), Proxy::closed().await);
    let (url, (_provider, issuer)) = (ingress.url(), provider(&home, &ingress.url()).await);
    home.configure(&format!(
        "public_url = '{url}'\n[oidc]\nissuer = '{issuer}'\nclient_id = 'byleave'\n\
         client_secret = 'a+secret%'\nroles = {{ staff = 'member', leads = 'approver' }}"
    ));
    let (server, _) = Server::local(&home).await;
    ingress.open(&server.url);

    for (person, role) in [("dev", Role::Member), ("lead", Role::Approver)] {
        let laptop = Sandbox::new();
        let mut login = laptop.byleave(&["login", &url]).start();
        let start = line_after(&login.expect("Sign in at ").await, "Sign in at ");
        assert_eq!(browse(&start, person, |_| true).await.0, 200);
        login.finish().await.success();
        for (file, role) in [("tokens/team-member", role), ("tokens/team-agent", Role::Agent)] {
            let mut gateway = Client::new(&url, &laptop.state(file)).gateway();
            let caller =
                gateway.get_server_info(GetServerInfoRequest {}).await.unwrap().into_inner();
            assert_eq!((caller.role(), caller.owner), (role, format!("{person}@example.com")));
        }
        let own = Client::new(&url, &laptop.state("tokens/team-member"));
        let link =
            own.gateway().create_sign_in(CreateSignInRequest {}).await.unwrap().into_inner().url;
        let trade = reqwest::Client::new().post(format!("{url}/console/oidc/token"));
        assert_eq!(
            trade.body(link.split_once('#').unwrap().1.to_owned()).send().await.unwrap().status(),
            401
        );
        laptop.byleave(&["logout"]).run().await.success();
        assert_eq!(
            reason(own.gateway().get_server_info(GetServerInfoRequest {}).await),
            "UNAUTHENTICATED"
        );
    }
    let start = format!("{url}/console/oidc/start");
    for (person, cause) in [("guest", "in no group"), ("unverified", "no verified")] {
        let (status, page) = browse(&start, person, |_| true).await;
        assert!(status == 403 && page.contains(cause), "{status} {page}");
    }
    let in_another_browser = browse(&start, "lead", |name| !name.starts_with("byleave")).await;
    assert_eq!(in_another_browser.0, 401, "{in_another_browser:?}");
}

#[tokio::test]
async fn login_sends_a_laptops_hooks_to_the_team_until_logout() {
    let (home, laptop) = (Sandbox::new(), Sandbox::new());
    let (server, admin) = Server::local(&home).await;
    let login = async |client: Client| {
        laptop
            .byleave(&["login", &server.url, "--with-token"])
            .start_with(client.token)
            .finish()
            .await
    };
    assert!(login(admin.issue(Role::Agent, "dev").await).await.failure().contains("agent's token"));
    login(admin.issue(Role::Member, "dev").await).await.success();

    let host = HostSession::new(&laptop, &laptop.path("work"));
    let steal = format!("cat {}", laptop.path("state/tokens/team-member"));
    assert_eq!(permission(&host.reply(host.bash(&steal)).await).0, "deny");
    let hook = host.fire(host.bash("cargo publish"));
    let gate = admin.next_gate("ask").await;
    laptop.byleave(&["answer", &gate.id, "allow"]).run().await.success();
    assert_eq!(permission(&hook.finish().await.json()).0, "allow");

    let seen = async || {
        let people = home.json(&["people"]).await["people"].as_array()?.clone();
        people.into_iter().find(|person| person["name"] == "dev" && person["client"] != "")
    };
    let dev = eventually("the last contact", seen).await;
    assert!(dev["client"].as_str().unwrap().contains(env!("CARGO_PKG_VERSION")), "{dev}");

    let agent = Client::new(&server.url, &laptop.state("tokens/team-agent"));
    laptop.byleave(&["logout"]).run().await.success();
    assert_eq!(
        reason(agent.gateway().get_server_info(GetServerInfoRequest {}).await),
        "UNAUTHENTICATED"
    );
    assert_eq!(laptop.json(&["status"]).await["runs"], serde_json::json!([]));
}

#[tokio::test]
async fn a_token_reaches_only_its_projects_and_only_until_it_ends() {
    let home = Sandbox::new();
    let (server, admin) = Server::local(&home).await;
    let (shop, bank) =
        (admin.register(&home.dir("shop")).await, admin.register(&home.dir("bank")).await);
    let create = async |args: &[&str]| {
        let made = home.json(&[&["token", "create"], args].concat()).await;
        Client::new(&server.url, made["secret"].as_str().unwrap())
    };
    let in_shop = Agent::bound(&admin, &shop).await.bash("deploy").await.gate_id;
    let in_bank = Agent::bound(&admin, &bank).await.bash("deploy").await.gate_id;

    let limited = create(&["--role", "approver", "--project", "shop"]).await;
    assert_eq!(
        Vec::from_iter(limited.inbox().await.into_iter().map(|gate| gate.id)),
        [in_shop.as_str()]
    );
    assert_eq!((limited.runs().await.len(), limited.decisions().await.len()), (1, 1));
    assert_eq!(reason(limited.answer(&in_bank, "allow").await), "NOT_FOUND");
    limited.answer(&in_shop, "allow").await.unwrap();
    let its_agent = limited.issue(Role::Agent, "").await;
    Agent::bound(&its_agent, &shop).await;
    let elsewhere = StartSessionRequest { project: bank.id, ..Default::default() };
    assert_eq!(reason(its_agent.gateway().start_session(elsewhere).await), "NOT_FOUND");

    let brief = create(&["--expires", "1s"]).await;
    let ended = async || brief.gateway().get_server_info(GetServerInfoRequest {}).await.err();
    assert_eq!(eventually("the token's end", ended).await.code(), tonic::Code::Unauthenticated);
}
