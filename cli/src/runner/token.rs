//! The token that the host is handed, which is only ever an agent's.

use anyhow::Result;
use byleave_proto::v1::{CreateTokenRequest, GetServerInfoRequest, RevokeTokenRequest, Role};
use byleave_runtime::ids;

use crate::{
    client::{Client, rpc},
    output,
};

pub struct HostToken {
    /// The host's `BYLEAVE_TOKEN`. Without one its hooks read the local agent token.
    pub secret: Option<String>,
    /// Whether the runner's own token may read and answer gates.
    pub person_can_answer: bool,
    /// The id of a token that was made for this run alone.
    minted: Option<String>,
}

impl HostToken {
    pub async fn obtain(client: &Client) -> Result<Self> {
        let Some(given) = client.given_token() else {
            return Ok(Self { secret: None, person_can_answer: true, minted: None });
        };
        let caller = client.call(rpc!(gateway.get_server_info), GetServerInfoRequest {}).await?;
        if caller.role() == Role::Agent {
            return Ok(Self { secret: Some(given.into()), person_can_answer: false, minted: None });
        }
        let request = CreateTokenRequest {
            request_id: ids::request_id(),
            name: "byleave run".into(),
            role: Role::Agent.into(),
            ..Default::default()
        };
        let created = client.call(rpc!(gateway.create_token), request).await?;
        let minted = created.token.map(|token| token.id);
        Ok(Self { secret: Some(created.secret), person_can_answer: true, minted })
    }

    pub async fn release(self, client: &Client) {
        let Some(id) = self.minted else { return };
        let request = RevokeTokenRequest { token_id: id.clone() };
        if client.call(rpc!(gateway.revoke_token), request).await.is_err() {
            output::complain(&format!(
                "the host's token is still valid; run `byleave token revoke {id}`"
            ));
        }
    }
}
