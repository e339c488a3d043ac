//! How large a request says that it is, known before the rest of it is read.

use std::time::Duration;

use futures::{StreamExt, stream};
use http::header::CONTENT_LENGTH;
use http_body_util::{BodyExt, BodyStream, Limited, StreamBody};
use tokio::time::timeout;
use tonic::body::Body;

use byleave_domain::limits::MESSAGE_BYTES;
use byleave_rpc::{
    handler::Request,
    serve::{self, FRAME_HEADER},
};

/// Its size in bytes, to which its body is then held. One that does not say counts as the largest.
pub async fn of(request: &mut Request) -> usize {
    let length =
        request.headers().get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
    let is_framed =
        serve::grpc_variant(request.headers()).is_some_and(|it| !it.starts_with(b"-web-text"));
    if length.is_some() || !is_framed {
        return length.unwrap_or(MESSAGE_BYTES).min(MESSAGE_BYTES);
    }
    let mut body = std::mem::take(request.body_mut());
    let (mut frames, mut header) = (Vec::new(), Vec::with_capacity(FRAME_HEADER));
    // A client may send the header in pieces. One that stalls is left with the little that it sent.
    while header.len() < FRAME_HEADER
        && frames.len() < FRAME_HEADER
        && let Ok(Some(frame)) = timeout(Duration::from_secs(10), body.frame()).await
    {
        let data = frame.as_ref().ok().and_then(|frame| frame.data_ref());
        header.extend(data.into_iter().flat_map(|data| data.iter().take(FRAME_HEADER)));
        frames.push(frame);
    }
    let declared = header.get(1..FRAME_HEADER).and_then(|bytes| bytes.try_into().ok());
    let bytes = declared.map_or(0, u32::from_be_bytes) as usize + FRAME_HEADER;
    let whole = StreamBody::new(stream::iter(frames).chain(BodyStream::new(body)));
    *request.body_mut() = Body::new(Limited::new(whole, bytes));
    bytes.min(MESSAGE_BYTES)
}
