//! What the protos' method options say of each RPC.

use std::sync::LazyLock;

use byleave_domain::{Error, Result};
use byleave_proto::v1::{Role, RpcKind};
use foldhash::HashMap;
use prost_reflect::{DescriptorPool, MethodDescriptor, Value};

/// One RPC's options.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    /// The weakest role that may call it. `None` means that only a service may.
    pub min_role: Option<Role>,
    /// Whether a token that is limited to policies may call it too.
    pub is_open_to_policy_role: bool,
    /// How the server schedules it.
    pub kind: RpcKind,
    /// Whether its reply is a stream.
    pub streams: bool,
    /// Whether it may read or delete many rows.
    pub is_slow: bool,
    /// Whether sending it twice has one effect.
    pub is_repeatable: bool,
}

/// By path. If the descriptors cannot be read it is empty, and every RPC is refused.
static METHODS: LazyLock<HashMap<String, Method>> = LazyLock::new(|| {
    let mut methods = HashMap::default();
    for service in descriptors().unwrap_or_default().services() {
        for method in service.methods() {
            methods.insert(format!("/{}/{}", service.full_name(), method.name()), read(&method));
        }
    }
    methods
});

/// The RPC at a path such as `/byleave.v1.GateService/GetGate`.
pub fn find(path: &str) -> Option<Method> {
    METHODS.get(path).copied()
}

/// The descriptors of the whole API.
pub fn descriptors() -> Result<DescriptorPool> {
    let mut pool = DescriptorPool::new();
    for set in [byleave_proto::DESCRIPTORS, tonic_health::pb::FILE_DESCRIPTOR_SET] {
        pool.decode_file_descriptor_set(set).map_err(Error::internal)?;
    }
    Ok(pool)
}

fn read(method: &MethodDescriptor) -> Method {
    let option = |name: &str| {
        let extension =
            method.parent_pool().get_extension_by_name(&format!("byleave.v1.{name}"))?;
        Some(method.options().get_extension(&extension).into_owned())
    };
    let number = |name| option(name)?.as_enum_number();
    let is_set = |name| option(name) == Some(Value::Bool(true));
    let role = number("min_role").and_then(|number| Role::try_from(number).ok());
    Method {
        min_role: role.filter(|role| *role != Role::Unspecified),
        is_open_to_policy_role: is_set("open_to_policy_role"),
        kind: number("rpc_kind").and_then(|number| number.try_into().ok()).unwrap_or_default(),
        streams: method.is_server_streaming(),
        is_slow: is_set("slow"),
        is_repeatable: !is_set("not_repeatable"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_and_every_stream_is_marked_as_waiting() {
        let decide = find("/byleave.v1.PermissionService/Decide").unwrap();
        assert_eq!(
            (decide.min_role, decide.is_repeatable, decide.is_slow),
            (Some(Role::Admin), false, false)
        );
        assert_eq!(find("/byleave.v1.GateService/OpenGate").unwrap().min_role, None);
        let replay = find("/byleave.v1.PermissionService/ReplayPolicy").unwrap();
        assert_eq!(
            (replay.kind, replay.is_repeatable, replay.is_slow),
            (RpcKind::Read, true, true)
        );
        for (path, method) in METHODS.iter().filter(|(path, _)| path.starts_with("/byleave.")) {
            assert!(!method.streams || method.kind == RpcKind::Wait, "{path}");
        }
    }
}
