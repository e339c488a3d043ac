//! Single sign-on against stand-ins for Google, Entra and Keycloak.

use byleave_proto::v1::*;
use byleave_tests::{Client, Execute, Process, Proxy, Sandbox, Server, postgres_database, tools};
use serde_json::{Value, json};

use super::{browse, line_after};

const SECRET: &str = "client_secret = 'secret'";

struct Team {
    home: Sandbox,
    ingress: Proxy,
    database: Option<String>,
    provider: Option<Process>,
    issuer: String,
    server: Option<Server>,
}

impl Team {
    async fn with(kind: &str) -> Self {
        let (home, ingress, issuer) = (Sandbox::new(), Proxy::closed().await, String::new());
        let mut team = Self { home, ingress, database: None, provider: None, issuer, server: None };
        team.move_to(kind).await;
        team
    }

    async fn move_to(&mut self, kind: &str) {
        let mut node = self.home.command(tools::pinned("node"));
        let script = tools::repository("tests/e2e/sign_in/lookalike.mjs");
        let mut provider = node.arg(script).arg(kind).start();
        self.issuer = line_after(&provider.expect("issuer http").await, "issuer ");
        self.provider = Some(provider);
    }

    /// Starts the server, or starts it again, with these further keys in `[oidc]`.
    async fn serve(&mut self, keys: &[&str]) -> Client {
        if let Some(server) = &mut self.server {
            server.process.kill().await;
        }
        let (url, issuer, keys) = (self.ingress.url(), &self.issuer, keys.join("\n"));
        self.home.write(
            "state/config.toml",
            format!(
                "public_url = '{url}'\n[oidc]\nissuer = '{issuer}'\nclient_id = 'byleave'\n{keys}"
            ),
        );
        let mut serve = self.home.byleave(&["serve"]);
        serve.args(self.database.iter().map(|url| format!("--database={url}")));
        let server = self.server.insert(Server::start(serve).await);
        self.ingress.open(&server.url);
        Client::new(&server.url, &self.home.state("tokens/admin"))
    }

    async fn admits(&self, claims: Value, owner: &str, role: Role) -> Client {
        let (laptop, url) = (Sandbox::new(), self.ingress.url());
        let mut login = laptop.byleave(&["login", &url]).start();
        let start = line_after(&login.expect("Sign in at ").await, "Sign in at ");
        let (status, page) = browse(&start, &claims.to_string(), |_| true).await;
        assert_eq!(status, 200, "{claims}: {page}");
        login.finish().await.success();
        let client = Client::new(&url, &laptop.state("tokens/team-member"));
        let caller = client.gateway().get_server_info(GetServerInfoRequest {}).await.unwrap();
        assert_eq!((caller.get_ref().owner.as_str(), caller.get_ref().role()), (owner, role));
        client
    }

    async fn refuses(&self, claims: Value, cause: &str) {
        let start = format!("{}/console/oidc/start", self.ingress.url());
        let (status, page) = browse(&start, &claims.to_string(), |_| true).await;
        let page = page.replace("<code>", "`").replace("</code>", "`").to_lowercase();
        assert!(status >= 400 && page.contains(&cause.to_lowercase()), "{claims}: {status} {page}");
    }
}

fn account(subject: &str, email: &str) -> Value {
    json!({"sub": subject, "email": email, "email_verified": true})
}

fn with(mut claims: Value, claim: &str, value: Value) -> Value {
    claims[claim] = value;
    claims
}

#[tokio::test]
async fn a_role_for_everyone_at_a_public_provider_is_refused_at_the_start() {
    let personal = "9188040d-6c67-4c5b-b112-36a304b66dad";
    let entra = |tenant: &str| format!("https://login.microsoftonline.com/{tenant}/v2.0");
    let settings = |issuer: &str, more: &str| {
        let home = Sandbox::new();
        home.configure(&format!(
            "[oidc]\nissuer = '{issuer}'\nclient_id = 'a'\nroles = {{ '*' = 'member' }}\n{more}"
        ));
        home
    };
    // No provider is called before someone signs in.
    for (issuer, more) in [
        ("https://accounts.google.com/", ""),
        ("https://Accounts.Google.com", "required_claims = { email_verified = 'true' }"),
        ("https://gitlab.com", ""),
        ("https://appleid.apple.com", ""),
        (&entra("common"), ""),
        (&entra("organizations"), ""),
        (&entra("consumers"), ""),
        (&entra(personal), &format!("required_claims = {{ tid = '{personal}' }}")),
    ] {
        let refusal = settings(issuer, more).byleave(&["serve"]).run().await.failure();
        assert!(refusal.contains("would admit anyone"), "{issuer}: {refusal}");
    }
    for (issuer, more) in [
        ("https://accounts.google.com", "required_claims = { hd = 'example.com' }"),
        (&entra("00000000-1111-2222-3333-444444444444"), ""),
        ("https://gitlab.example", ""),
    ] {
        let home = settings(issuer, more);
        let (_server, admin) = Server::local(&home).await;
        assert!(admin.runs().await.is_empty());
    }
}

#[tokio::test]
#[ignore = "needs node: run tests/full.sh"]
async fn google_admits_one_domain_with_roles_by_name() {
    let mut team = Team::with("google").await;
    team.serve(&[
        SECRET,
        "required_claims = { hd = 'example.com' }",
        "roles = { '*' = 'member' }",
        "people = { 'lead@example.com' = 'approver' }",
    ])
    .await;
    let staff = |subject, email| with(account(subject, email), "hd", json!("example.com"));
    team.admits(staff("1", "dev@example.com"), "dev@example.com", Role::Member).await;
    // A personal account can have a verified address at the company's domain.
    team.refuses(account("2", "lead@example.com"), "`hd` is example.com").await;
    team.refuses(with(account("3", "a@other.example"), "hd", json!("other.example")), "`hd`").await;
    let lead = with(staff("4", "lead@example.com"), "email_verified", json!("true"));
    team.admits(lead, "lead@example.com", Role::Approver).await;
    team.admits(staff("1", "lead@example.com"), "dev@example.com", Role::Member).await;
}

#[tokio::test]
#[ignore = "needs node: run tests/full.sh"]
async fn entra_needs_a_verified_domain_and_all_the_groups() {
    let mut team = Team::with("entra").await;
    let roles = "roles = { leads = 'approver', '*' = 'member' }";
    team.serve(&[SECRET, roles, "people = { 'busy@example.com' = 'admin' }"]).await;
    let lead = json!({"sub": "1", "email": "lead@example.com", "groups": ["leads"]});
    team.refuses(lead.clone(), "xms_edov").await;
    team.refuses(with(lead.clone(), "xms_edov", json!(false)), "no verified").await;
    team.admits(with(lead, "xms_edov", json!(true)), "lead@example.com", Role::Approver).await;
    for (claim, value) in [("_claim_names", json!({"groups": "src1"})), ("hasgroups", json!(true))]
    {
        team.refuses(with(json!({"sub": "1"}), claim, value.clone()), "too many groups").await;
        let busy = json!({"sub": "2", "email": "busy@example.com", "xms_edov": true});
        team.admits(with(busy, claim, value), "busy@example.com", Role::Admin).await;
    }

    team.serve(&[SECRET, roles, "name_claim = 'preferred_username'"]).await;
    let named = |name| json!({"sub": "3", "preferred_username": name});
    for name in ["admin", "byleave", " Admin"] {
        team.refuses(named(name), "is reserved").await;
    }
    team.admits(named("dev@example.com"), "dev@example.com", Role::Member).await;

    team.serve(&["client_secret = 'stale'", roles]).await;
    team.refuses(named("dev"), "invalid_client: AADSTS7000215: Invalid client secret").await;
}

#[tokio::test]
#[ignore = "needs node: run tests/full.sh"]
async fn keycloak_works_as_it_comes_and_only_its_tokens_for_this_sign_in_count() {
    let mut team = Team::with("keycloak").await;
    let roles = "roles = { '/leads' = 'approver' }";
    team.serve(&[SECRET, roles]).await;
    let lead = || with(account("1", "lead@example.com"), "groups", json!(["/leads"]));
    team.refuses(account("2", "lead@example.com"), "in no group").await;
    let shared = with(lead(), "aud", json!(["byleave", "account"]));
    team.admits(with(shared, "azp", json!("byleave")), "lead@example.com", Role::Approver).await;
    for (claim, value, cause) in [
        ("iss", json!("https://other.example"), "issuer"),
        ("aud", json!("other"), "audience"),
        ("aud", json!(["byleave", "other"]), "another client"),
        ("azp", json!("other"), "another client"),
        ("exp", json!(1), "xpired"),
        ("nonce", json!("other"), "nonce"),
        ("signed_with_another_key", json!(true), "ignature"),
    ] {
        team.refuses(with(lead(), claim, value), cause).await;
    }

    team.serve(&[SECRET, roles, "scopes = 'openid email groups'"]).await;
    team.refuses(lead(), "invalid_scope: Invalid scopes: openid email groups").await;
    team.issuer += "-mistyped";
    team.serve(&[SECRET, roles]).await;
    team.refuses(lead(), "Realm does not exist").await;
}

#[tokio::test]
#[ignore = "needs node and PostgreSQL: run tests/full.sh"]
async fn a_name_belongs_to_one_account_until_an_admin_frees_it() {
    for database in [None, Some(postgres_database().await)] {
        let mut team = Team { database, ..Team::with("keycloak").await };
        let (keys, name) = ([SECRET, "roles = { '*' = 'member' }"], "dev@example.com");
        let admin = team.serve(&keys).await;
        let mut earlier = byleave_tests::Agent::topic(&admin.issue(Role::Agent, name).await).await;
        let waiting = earlier.bash("make").await.gate_id;

        team.refuses(json!({"sub": "2", "email": name}), "no verified").await;
        let first = team.admits(account("1", name), name, Role::Member).await;
        assert_eq!(first.inbox().await[0].id, waiting);
        team.admits(account("1", "renamed@example.com"), name, Role::Member).await;
        team.refuses(account("2", name), "byleave token revoke --owner dev@example.com").await;

        let mut revoke = team.home.byleave(&["token", "revoke", "--owner", name]);
        revoke.envs(admin.env()).run().await.success();
        team.admits(account("2", name), name, Role::Member).await;

        team.move_to("google").await;
        team.serve(&keys).await;
        team.admits(account("2", "new@example.com"), "new@example.com", Role::Member).await;
        team.admits(account("9", name), name, Role::Member).await;
    }
}
