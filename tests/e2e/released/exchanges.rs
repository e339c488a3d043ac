//! Records the requests that a client sends, and sends them again to another server.
//!
//! Both go through the protos of that client's release, so a request has the bytes that it had then.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use byleave_rpc::{
    Handler, Transport,
    handler::{Request, Response},
};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http_body_util::{BodyExt, Full};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, MethodDescriptor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tonic::{Status, body::Body, transport::server::TcpIncoming};

/// A gRPC message follows a flag and its length.
const FRAME_HEADER: usize = 5;

#[derive(Clone, Serialize, Deserialize)]
struct Exchange {
    path: String,
    token: String,
    request: Value,
    reply: Value,
}

/// A proxy on loopback that keeps each unary call.
pub struct Recorder {
    pub url: String,
    calls: Arc<Mutex<Vec<Exchange>>>,
}

impl Recorder {
    pub fn before(server: &str, protos: DescriptorPool) -> Self {
        let port = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", port.local_addr().unwrap());
        let (server, calls) = (Transport::connect(server).unwrap(), Arc::default());
        let kept = Arc::clone(&calls);
        let proxy = Handler::new(move |request| {
            relay(request, server.clone(), protos.clone(), Arc::clone(&kept))
        });
        tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(proxy, port));
        Self { url, calls }
    }

    /// A line for each call. A call that was repeated with more facts counts once.
    pub fn lines(&self) -> String {
        let calls = self.calls.lock().unwrap();
        let answered = calls.iter().filter(|call| call.reply.get("needFacts").is_none());
        let line = |call: &Exchange| Exchange { reply: essentials(&call.reply), ..call.clone() };
        answered.map(|call| format!("{}\n", json!(line(call)))).collect()
    }
}

async fn relay(
    request: Request,
    server: Transport,
    protos: DescriptorPool,
    calls: Arc<Mutex<Vec<Exchange>>>,
) -> Response {
    let (head, body) = request.into_parts();
    let (path, sent) = (head.uri.path().to_owned(), body.collect().await.unwrap().to_bytes());
    let token = head.headers[AUTHORIZATION].to_str().unwrap().replace("Bearer ", "");
    let (method, place) = (method(&protos, &path), calls.lock().unwrap().len());
    let request = decode(method.input(), &sent);
    let (reply, response) = send(&server, Request::from_parts(head, full(sent)), &method).await;
    let mut calls = calls.lock().unwrap();
    // An answer can end a wait before its own reply is out, and must come first in a replay.
    let place = if method.name() == "Wait" { calls.len() } else { place };
    calls.insert(place, Exchange { path, token, request, reply });
    response
}

/// Sends recorded `lines` in order, and requires each reply to say what it said then.
pub async fn replay(lines: &str, server: &str, protos: &DescriptorPool) {
    let (server, mut new_ids) = (Transport::connect(server).unwrap(), BTreeMap::new());
    for (line, number) in lines.lines().zip(1..) {
        let line = new_ids
            .iter()
            .fold(line.to_owned(), |line, (old, new): (&String, &String)| line.replace(old, new));
        let Exchange { path, token, request, reply: then } = serde_json::from_str(&line).unwrap();
        let method = method(protos, &path);
        let message = DynamicMessage::deserialize(method.input(), request).unwrap().encode_to_vec();
        let framed = [&[0][..], &u32::try_from(message.len()).unwrap().to_be_bytes(), &message];
        let request = http::Request::post(&path)
            .header(CONTENT_TYPE, "application/grpc")
            .header(AUTHORIZATION, format!("Bearer {token}"));
        let request = request.body(full(framed.concat().into())).unwrap();
        let (reply, _) = send(&server, request, &method).await;
        assert!(
            agrees(&essentials(&reply), &then, "", &mut new_ids),
            "line {number}: {line}\n{reply}"
        );
    }
}

/// The reply as JSON, or its error's code, and the response to pass on.
async fn send(
    server: &Transport,
    request: Request,
    method: &MethodDescriptor,
) -> (Value, Response) {
    let (head, body) = server.start(request).await.unwrap().into_parts();
    if let Some(status) = Status::from_header_map(&head.headers) {
        let code = format!("{:?}", status.code()).to_uppercase();
        return (json!({"error": code, "why": status.message()}), status.into_http());
    }
    let body = body.collect().await.unwrap();
    let (trailers, bytes) = (body.trailers().cloned(), body.to_bytes());
    let reply = decode(method.output(), &bytes);
    let body = full(bytes).with_trailers(std::future::ready(trailers.map(Ok)));
    (reply, Response::from_parts(head, Body::new(body)))
}

fn method(protos: &DescriptorPool, path: &str) -> MethodDescriptor {
    let (service, name) = path.trim_start_matches('/').split_once('/').unwrap();
    protos.get_service_by_name(service).unwrap().methods().find(|it| it.name() == name).unwrap()
}

fn decode(kind: MessageDescriptor, framed: &[u8]) -> Value {
    json!(DynamicMessage::decode(kind, &framed[FRAME_HEADER..]).unwrap())
}

fn full(bytes: Bytes) -> Body {
    Body::new(Full::new(bytes))
}

fn is_id(key: &str) -> bool {
    matches!(key, "id" | "secret") || key.ends_with("Id")
}

/// What a client acts on: ids, enum values, flags and a hook's verdict. Times and wording may change,
/// and so may the events of a journal.
fn essentials(reply: &Value) -> Value {
    let is_enum = |text: &str| text.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let keep = |(key, value): (&String, &Value)| {
        let kept = match value {
            Value::String(text) if key == "hostReply" => {
                essentials(&serde_json::from_str(text).ok()?)
            }
            Value::String(text) if is_id(key) || is_enum(text) || key == "permissionDecision" => {
                value.clone()
            }
            Value::Bool(_) => value.clone(),
            Value::Array(items) if key != "events" => items.iter().map(essentials).collect(),
            Value::Object(_) => essentials(value),
            _ => return None,
        };
        Some((key.clone(), kept))
    };
    Value::Object(Map::from_iter(reply.as_object().into_iter().flatten().filter_map(keep)))
}

/// Whether `now` has all that `then` had. An id may differ, and is noted for the later requests.
fn agrees(now: &Value, then: &Value, key: &str, new_ids: &mut BTreeMap<String, String>) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            ["error", "needFacts"]
                .iter()
                .all(|key| now.contains_key(*key) == then.contains_key(*key))
                && then.iter().all(|(key, then)| {
                    now.get(key).is_some_and(|now| agrees(now, then, key, new_ids))
                })
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len()
                && now.iter().zip(then).all(|(now, then)| agrees(now, then, key, new_ids))
        }
        (Value::String(now), Value::String(then)) if is_id(key) && now != then => {
            let is_known = new_ids.values().any(|id| id == now || id == then);
            !is_known && new_ids.insert(then.clone(), now.clone()).is_none()
                || new_ids.get(then) == Some(now)
        }
        _ => now == then,
    }
}
