//! Gives up all that a reader of a job's memory does not need.

use procfs::process::Status;
use rustix::process::{Gid, Resource, Rlimit, Uid, setrlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::Result;

const MAX_DATA: u64 = 256 << 20;

/// With these gone it can pause no process, change none, and reach no network.
const FORBIDDEN: [i64; 8] = [
    libc::SYS_ptrace,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_kill,
    libc::SYS_socket,
    libc::SYS_io_uring_setup,
    libc::SYS_execve,
    libc::SYS_execveat,
];

/// Becomes the job's user, in the groups of its process. Returns whether it may read that process's memory.
pub fn confine(uid: u32, process: &Status) -> Result<bool> {
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    let yama = yama.ok().and_then(|scope| scope.trim().parse().ok()).unwrap_or(0_u8);
    let is_root = rustix::process::geteuid().is_root();
    if is_root {
        let (uid, gid) = (Uid::from_raw(uid), Gid::from_raw(process.rgid));
        thread::set_keep_capabilities(true)?;
        thread::set_thread_groups(&Vec::from_iter(
            process.groups.iter().map(|it| Gid::from_raw(*it)),
        ))?;
        thread::set_thread_res_gid(gid, gid, gid)?;
        thread::set_thread_res_uid(uid, uid, uid)?;
        // Under Yama a user may not read even their own processes, and nor may root without its capabilities.
        let kept = if yama > 0 || uid.is_root() {
            CapabilitySet::SYS_PTRACE
        } else {
            CapabilitySet::empty()
        };
        let inheritable = CapabilitySet::empty();
        thread::set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable },
        )?;
    }
    setrlimit(Resource::Data, Rlimit { current: Some(MAX_DATA), maximum: Some(MAX_DATA) })?;
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;

    let rules = FORBIDDEN.into_iter().map(|call| (call, Vec::new())).collect();
    let refusal = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        refusal,
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?;
    Ok(yama == 0 || (is_root && yama < 3))
}
