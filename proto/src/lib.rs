//! The gRPC protocol of callwarden, generated from the `.proto` files beside this crate.

/// Package `callwarden.v1`.
#[allow(clippy::all, clippy::allow_attributes_without_reason, reason = "generated code")]
pub mod v1 {
    tonic::include_proto!("callwarden.v1");
}

/// The encoded `FileDescriptorSet` that server reflection serves.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The largest request that the guard reads, in bytes.
pub const MAX_REQUEST_BYTES: usize = 8 << 20;

/// The largest message of any other kind, in bytes. A stored record can outgrow its request,
/// because a fingerprint is longer than a short secret.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
