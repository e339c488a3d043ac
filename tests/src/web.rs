//! Calls over HTTP/1.1, as curl or a browser makes them.

use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy, rt::TokioExecutor};
use serde_json::Value;

use crate::{Client, within};

/// Posts `body` to `/byleave.v1.{rpc}` with the client's token.
pub async fn post(client: &Client, rpc: &str, kind: &str, body: Vec<u8>) -> Response<Bytes> {
    let url = format!("{}/byleave.v1.{rpc}", client.url);
    let mut request = Request::post(url).header(header::CONTENT_TYPE, kind);
    if !client.token.is_empty() {
        request = request.header(header::AUTHORIZATION, format!("Bearer {}", client.token));
    }
    let request = request.body(Full::new(Bytes::from(body))).unwrap();
    let http = legacy::Client::builder(TokioExecutor::new()).build_http();
    let (head, body) = within(rpc, http.request(request)).await.unwrap().into_parts();
    Response::from_parts(head, within(rpc, body.collect()).await.unwrap().to_bytes())
}

/// The HTTP status and the body of a JSON call.
pub async fn json(client: &Client, rpc: &str, body: Value) -> (u16, Value) {
    let reply = post(client, rpc, "application/json", body.to_string().into()).await;
    let body = serde_json::from_slice(reply.body());
    (reply.status().as_u16(), body.unwrap_or_else(|error| panic!("{error} in {reply:?}")))
}
