//! What Slurm's user may do with the controller's files. These calls block.

use std::io;
use std::path::{Path, PathBuf};

use headwarden_model::host::{StateDir, Use};
use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::{Gid, Uid, geteuid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

pub(crate) fn state_dir(dir: &Path, user: Option<&str>) -> io::Result<StateDir> {
    let saved = dir.join("job_state").metadata().and_then(|file| file.modified());
    let saved_at = saved.ok().and_then(|at| at.try_into().ok());
    let Some(user) = user.and_then(account) else {
        return Ok(StateDir { is_unwritable: false, saved_at });
    };
    // Each job's script goes in one of these, which the controller makes as it needs them.
    let for_jobs = (0..10).map(|digit| dir.join(format!("hash.{digit}"))).filter(|it| it.exists());
    let dirs = Vec::from_iter(for_jobs.chain([dir.to_owned()]));
    let is_unwritable = is_any_refused(&dirs, Access::WRITE_OK | Access::EXEC_OK, &user)?;
    Ok(StateDir { is_unwritable, saved_at })
}

pub(crate) fn permits(file: PathBuf, user: &str, wanted: Use) -> io::Result<bool> {
    let Some(user) = account(user).filter(|_| file.is_absolute() && !file.is_dir()) else {
        return Ok(false);
    };
    let (path, rights) = match wanted {
        Use::Run => (file, Access::EXEC_OK),
        Use::Write if file.exists() => (file, Access::WRITE_OK),
        Use::Write => (file.with_file_name("."), Access::WRITE_OK | Access::EXEC_OK),
    };
    Ok(!is_any_refused(&[path], rights, &user)?)
}

/// Only root can look with another's rights.
fn account(user: &str) -> Option<uzers::User> {
    let account =
        user.parse().map_or_else(|_| uzers::get_user_by_name(user), uzers::get_user_by_uid);
    account.filter(|_| geteuid().is_root())
}

/// The kernel is asked, so that ACLs and a file server's own rules count.
fn is_any_refused(paths: &[PathBuf], rights: Access, user: &uzers::User) -> io::Result<bool> {
    let ask = || {
        let groups = user.groups().into_iter().flatten().map(|group| Gid::from_raw(group.gid()));
        set_thread_groups(&Vec::from_iter(groups))?;
        set_thread_res_gid(Gid::from_raw(user.primary_group_id()), Gid::ROOT, Gid::ROOT)?;
        set_thread_res_uid(Uid::from_raw(user.uid()), Uid::ROOT, Uid::ROOT)?;
        // "Read-only" says nothing, since our own unit sees nearly everything so.
        let is_refused = |path| {
            matches!(
                access(path, rights),
                Err(Errno::ACCESS | Errno::PERM | Errno::NOENT | Errno::NOTDIR)
            )
        };
        Ok(paths.iter().any(is_refused))
    };
    // On a thread of its own, which takes the user's ids with it when it ends.
    std::thread::scope(|scope| scope.spawn(ask).join())
        .map_err(|_| io::Error::other("it panicked"))?
}
