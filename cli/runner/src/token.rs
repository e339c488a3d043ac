//! The token that the host is handed, which is only ever an agent's.

use anyhow::Result;
use byleave_domain::ids;
use byleave_proto::v1::{CreateTokenRequest, GetServerInfoRequest, Role};

use byleave_client::{Client, rpc};

pub struct HostToken {
    /// The host's `BYLEAVE_TOKEN`. Without one its hooks read the local agent token.
    pub secret: Option<String>,
    /// Whether the runner's own token may read and answer gates.
    pub person_can_answer: bool,
}

impl HostToken {
    /// A token that is made here ends with the session, even if the runner is killed.
    pub async fn obtain(client: &Client, session_id: &str) -> Result<Self> {
        let Some(given) = client.given_token() else {
            return Ok(Self { secret: None, person_can_answer: true });
        };
        let caller = client.call(rpc!(gateway.get_server_info), GetServerInfoRequest {}).await?;
        if caller.role() == Role::Agent {
            return Ok(Self { secret: Some(given.into()), person_can_answer: false });
        }
        let request = CreateTokenRequest {
            request_id: ids::request_id(),
            name: "byleave run".into(),
            role: Role::Agent.into(),
            session_id: session_id.to_owned(),
            ..Default::default()
        };
        let created = client.call(rpc!(gateway.create_token), request).await?;
        Ok(Self { secret: Some(created.secret), person_can_answer: true })
    }
}
