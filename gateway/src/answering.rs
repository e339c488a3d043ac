//! The gate service as the gateway serves it.
//!
//! Only the permission service can tell whether an edited pattern covers a call, and the gate
//! service does not call it. So an answer is shown to it here, before the gate is settled.

use futures::future::BoxFuture;
use tonic::{
    Request, Response, Status,
    server::{Grpc, UnaryService},
};

use byleave_domain::{Caller, limits};
use byleave_proto::{
    Codec,
    v1::{AnswerGateRequest, AnswerGateResponse, CheckPatternsRequest},
};
use byleave_rpc::Handler;

use crate::peers::Peers;

const ANSWER_PATH: &str = "/byleave.v1.GateService/AnswerGate";

/// Checks answers, and passes every other request on as it came.
pub fn gate_service(peers: &Peers) -> Handler {
    let (gate, peers) = (peers.gate.clone(), peers.clone());
    let answers = Handler::new(move |request| {
        let answering = Answering(peers.clone());
        async move {
            let grpc = Grpc::new(Codec::default());
            grpc.max_decoding_message_size(limits::CARRIED_BYTES).unary(answering, request).await
        }
    });
    Handler::routing(move |request| match request.uri().path() {
        ANSWER_PATH => answers.start(request),
        _ => gate.start(request),
    })
}

struct Answering(Peers);

impl UnaryService<AnswerGateRequest> for Answering {
    type Response = AnswerGateResponse;
    type Future = BoxFuture<'static, Result<Response<AnswerGateResponse>, Status>>;

    fn call(&mut self, request: Request<AnswerGateRequest>) -> Self::Future {
        let peers = self.0.clone();
        Box::pin(async move {
            let (caller, request) = Caller::of(request)?;
            let peers = peers.acting_for(&caller);
            if let Some(remember) = request.remember.as_ref().filter(|it| !it.patterns.is_empty()) {
                let patterns = remember.patterns.clone();
                let check = CheckPatternsRequest { gate_id: request.gate_id.clone(), patterns };
                peers.permission.permission().check_patterns(check).await?;
            }
            Ok(Response::new(peers.gate.gate().answer_gate(request).await?.into_inner()))
        })
    }
}
