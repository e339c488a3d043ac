//! The system calls that would lead out of the sandbox.

use std::{collections::BTreeMap, env, io};

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// The kernel's keys may hold a sign-in. The others reach far into the kernel.
const REFUSED: [libc::c_long; 7] = [
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_userfaultfd,
    libc::SYS_open_by_handle_at,
    libc::SYS_setns,
];

/// A filter cannot see what these are asked to do. Told that they do not exist, programs fall back.
const ABSENT: [libc::c_long; 4] = [
    libc::SYS_clone3,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];

/// Numbers from here on are the x32 ABI's. The compiled filter ends a process that uses any other ABI.
const X32_CALLS: u32 = 0x4000_0000;
const SOCKET_TYPE_MASK: u64 = 0xf;

/// Applies the filter to this thread, and to all that it starts.
pub fn apply(allows_unix_sockets: bool) -> io::Result<()> {
    let program =
        [absent_calls(), refused_calls(allows_unix_sockets).map_err(io::Error::other)?].concat();
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

fn refused_calls(allows_unix_sockets: bool) -> Result<BpfProgram, BackendError> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let rule = |conditions: &[(u8, SeccompCmpOp, u64)]| {
        let conditions = conditions.iter().cloned().map(|(argument, test, value)| {
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value)
        });
        SeccompRule::new(conditions.collect::<Result<_, _>>()?)
    };
    let number = |constant: libc::c_int| u64::from(constant.cast_unsigned());
    let families = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter();
    let families = families.chain(allows_unix_sockets.then_some(libc::AF_UNIX));
    let families = Vec::from_iter(families.map(|family| (0, Ne, number(family))));
    // Unlike a connected pair, a pair of datagram sockets can send to any socket by its name.
    let unconnected = [libc::SOCK_DGRAM, libc::SOCK_RAW]
        .map(|it| rule(&[(1, MaskedEq(SOCKET_TYPE_MASK), number(it))]));
    // In a namespace of its own a command could drop the mounts, and then rename what they cover.
    let new_user = number(libc::CLONE_NEWUSER);
    let new_user = rule(&[(0, MaskedEq(new_user), new_user)])?;
    #[allow(clippy::unnecessary_cast, reason = "the type differs by C library")]
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| rule(&[(1, Eq, request as u64)]));

    let mut rules = BTreeMap::from(REFUSED.map(|call| (call, Vec::new())));
    rules.extend([
        (libc::SYS_socket, vec![rule(&families)?]),
        (libc::SYS_unshare, vec![new_user.clone()]),
        (libc::SYS_clone, vec![new_user]),
        (libc::SYS_ioctl, typing.into_iter().collect::<Result<_, _>>()?),
    ]);
    if !allows_unix_sockets {
        rules.insert(libc::SYS_socketpair, unconnected.into_iter().collect::<Result<_, _>>()?);
    }
    let refusal = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, env::consts::ARCH.try_into()?)?
        .try_into()
}

/// A compiled filter has one error for all calls, so these instructions go before it.
fn absent_calls() -> BpfProgram {
    let instruction = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let absent = libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned();
    let tests =
        ABSENT.iter().map(|&call| (libc::BPF_JEQ, call as u32)).chain([(libc::BPF_JGE, X32_CALLS)]);
    let tests = tests.flat_map(|(test, call)| {
        [
            instruction(libc::BPF_JMP | test | libc::BPF_K, call, 1),
            instruction(libc::BPF_RET, absent, 0),
        ]
    });
    let load_number = instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0);
    [load_number].into_iter().chain(tests).collect()
}
