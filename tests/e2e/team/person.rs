//! Someone on the team, with a laptop whose disk the server does not read.

use std::ops::Deref;

use byleave_proto::v1::*;
use byleave_tests::{Agent, Client, Execute, Finished, Sandbox};
use serde_json::Value;

/// Calls an RPC with the fields that are named, and gives its reply.
macro_rules! rpc {
    ($client:expr, $service:ident.$rpc:ident($type:ident { $($field:ident: $value:expr),* $(,)? })) => {{
        #[allow(clippy::needless_update, reason = "some calls name every field")]
        let request = $type { $($field: $value.into(),)* ..Default::default() };
        Box::pin($client.$service().$rpc(request)).await.map(tonic::Response::into_inner)
    }};
}
pub(super) use rpc;

/// It derefs to a client with the person's token.
pub struct Person {
    pub laptop: Sandbox,
    client: Client,
}

impl Deref for Person {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Person {
    pub async fn new(admin: &Client, role: Role, name: &str) -> Self {
        let laptop = Sandbox::new();
        laptop.write("state/machine-id", laptop.remote_machine().id);
        Self { laptop, client: admin.issue(role, name).await }
    }

    pub async fn member(admin: &Client, name: &str) -> Self {
        Self::new(admin, Role::Member, name).await
    }

    pub fn machine_id(&self) -> String {
        self.laptop.remote_machine().id
    }

    /// Runs a command on the laptop, with the person's token.
    pub async fn byleave(&self, args: &[&str]) -> Finished {
        self.laptop.byleave(args).envs(self.env()).run().await
    }

    /// Logs the laptop in at `url`, so that its hooks need no variable.
    pub async fn log_in(&self, url: &str) {
        let mut login = self.laptop.byleave(&["login", url, "--with-token"]);
        login.start_with(format!("{}\n", self.token)).finish().await.success();
    }

    /// Registers a directory of the laptop.
    pub async fn add(&self, path: &str) -> Project {
        self.register_as(path, "", &self.machine_id()).await
    }

    /// The request that starts a session in a directory of the laptop.
    pub fn start(&self, cwd: &str) -> StartSessionRequest {
        let machine = Some(self.laptop.remote_machine());
        StartSessionRequest { cwd: cwd.into(), machine, ..Default::default() }
    }

    pub async fn agent_in(&self, cwd: &str) -> Agent {
        Agent::start(self, self.start(cwd)).await
    }

    /// Makes a repository whose origin is `remote`.
    pub async fn clone_of(&self, remote: &str, relative: &str) -> String {
        let dir = self.laptop.repository(relative).await;
        self.laptop.git(&dir, &["remote", "add", "origin", remote]).await;
        dir
    }
}

pub async fn set_project_policy(admin: &Client, project: &Project, policy: Value) {
    let scope = Scope { project_id: project.id.clone(), ..Default::default() };
    rpc!(admin, permission.set_policy(SetPolicyRequest { scope: scope, text: policy.to_string() }))
        .unwrap();
}

pub async fn set_managed_policy(admin: &Client, policy: Value) {
    let scope = Scope { managed: true, ..Default::default() };
    rpc!(admin, permission.set_policy(SetPolicyRequest { scope: scope, text: policy.to_string() }))
        .unwrap();
}

pub async fn declare_remote(admin: &Client, project: &Project, remote: &str) {
    let remotes = vec![remote.to_owned()];
    rpc!(admin, registry.set_remotes(SetRemotesRequest { project: &project.id, remotes: remotes }))
        .unwrap();
}
