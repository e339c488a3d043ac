//! tonic's protobuf codec with small first buffers, since each waiting call keeps two.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::{self, BufferSettings};
use tonic_prost::{ProstCodec, ProstDecoder, ProstEncoder};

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
    type Encoder = ProstEncoder<Out>;
    type Decoder = ProstDecoder<In>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<Out, In>::raw_encoder(buffers())
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstCodec::<Out, In>::raw_decoder(buffers())
    }
}

/// A buffer starts at 256 bytes and grows. A stream sends what it has at 32 KiB.
fn buffers() -> BufferSettings {
    BufferSettings::new(256, 32 * 1024)
}
