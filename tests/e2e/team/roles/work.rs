//! One of everything that a person can own.

use byleave_disk as facts;
use byleave_proto::v1::*;
use byleave_tests::{Agent, Client};
use serde_json::json;

use crate::team::person::{Person, declare_remote, rpc, set_project_policy};

pub struct Work {
    pub owner: String,
    pub person: Person,
    pub project: Project,
    /// A second project on the same laptop, to bind to.
    pub spare: Project,
    pub agent: Agent,
    pub gate_id: String,
    pub grant_id: String,
    pub token_id: String,
    /// A clone of the project that is not attached yet.
    pub clone: String,
    /// A directory that is no project yet.
    pub unregistered: String,
    /// What the laptop would say of all these directories.
    pub facts: Facts,
}

impl Work {
    pub async fn new(admin: &Client) -> Self {
        let owner = format!("owner-{:08x}", rand::random::<u32>());
        let person = Person::member(admin, &owner).await;
        let [shop, blog, unregistered] =
            ["shop", "blog", "new"].map(|name| person.laptop.dir(name));
        let (project, spare) = (person.add(&shop).await, person.add(&blog).await);
        let remote = format!("git@git.example:{owner}/shop.git");
        let clone = person.clone_of(&remote, "clone").await;
        declare_remote(admin, &project, &remote).await;
        set_project_policy(admin, &project, json!({"permission": {"bash": {"make *": "ask"}}}))
            .await;

        let mut agent = person.agent_in(&shop).await;
        let usage = Usage { input_tokens: 1, ..Default::default() };
        rpc!(
            person,
            gateway.end_turn(EndTurnRequest { session_id: &agent.session_id, usage: usage })
        )
        .unwrap();
        let remembered = agent.bash("make test").await.gate_id;
        let remember = Remember { scope: GrantScope::Run.into(), ..Default::default() };
        let allow = ["allow".to_owned()];
        rpc!(
            person,
            gate.answer_gate(AnswerGateRequest {
                gate_id: remembered,
                options: allow,
                remember: remember
            })
        )
        .unwrap();
        let grant =
            rpc!(person, permission.list_grants(ListGrantsRequest {})).unwrap().grants.pop();
        let gate_id = agent.bash("make all").await.gate_id;
        let token = rpc!(person, gateway.create_token(CreateTokenRequest { role: Role::Agent }))
            .unwrap()
            .token;

        let mut facts = Facts::default();
        for path in [&shop, &clone, &unregistered] {
            let located = rpc!(
                person,
                registry
                    .locate_path(LocatePathRequest { path: path, machine: person.machine_id() })
            );
            facts::gather(&located.unwrap().need_facts.unwrap(), &mut facts);
        }
        let (grant_id, token_id) = (grant.unwrap().id, token.unwrap().id);
        Self {
            owner,
            person,
            project,
            spare,
            agent,
            gate_id,
            grant_id,
            token_id,
            clone,
            unregistered,
            facts,
        }
    }
}
