//! Protobuf for tonic, without the two buffers of 8 KiB that its own codec takes for each call.

use std::marker::PhantomData;

use prost::{
    Message,
    bytes::{Buf, BufMut},
};
use tonic::{
    Status,
    codec::{self, BufferSettings, DecodeBuf, Decoder, EncodeBuf, Encoder},
};

/// A buffer starts at this size and grows with its message.
const FIRST_BYTES: usize = 256;

/// A stream sends what it has once that is this much.
const YIELD_BYTES: usize = 32 * 1024;

/// Sends `Out` and receives `In`.
pub struct Codec<Out, In>(PhantomData<fn(Out) -> In>);

impl<Out, In> Default for Codec<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Message + 'static, In: Message + Default + 'static> codec::Codec for Codec<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

// prost is quicker on a plain vector or slice than on tonic's buffers.

impl<Out: Message, In> Encoder for Codec<Out, In> {
    type Item = Out;
    type Error = Status;

    fn encode(&mut self, message: Out, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message.encode_to_vec());
        Ok(())
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(FIRST_BYTES, YIELD_BYTES)
    }
}

impl<Out, In: Message + Default> Decoder for Codec<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        // gRPC's list of status codes gives this one to a message that cannot be parsed.
        In::decode(&*bytes).map(Some).map_err(|error| Status::internal(error.to_string()))
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(FIRST_BYTES, YIELD_BYTES)
    }
}
