//! Whether Slurm's user can save the controller's state. These calls block.

use std::io;
use std::path::{Path, PathBuf};

use headwarden_model::StateDir;
use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::{Gid, Uid, geteuid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

pub(crate) fn look(dir: &Path, user: Option<&str>) -> io::Result<StateDir> {
    let saved = dir.join("job_state").metadata().and_then(|file| file.modified());
    let saved_at = saved.ok().and_then(|at| at.try_into().ok());
    // Only root can look with another's rights.
    let user = user.filter(|_| geteuid().is_root()).and_then(|user| match user.parse() {
        Ok(uid) => uzers::get_user_by_uid(uid),
        Err(_) => uzers::get_user_by_name(user),
    });
    let Some(user) = user else { return Ok(StateDir { is_unwritable: false, saved_at }) };

    // Each job's script goes in one of these, which the controller makes as it needs them.
    let for_jobs = (0..10).map(|digit| dir.join(format!("hash.{digit}"))).filter(|it| it.exists());
    let dirs: Vec<_> = for_jobs.chain([dir.to_owned()]).collect();
    // On a thread of its own, which takes the user's ids with it when it ends.
    let asked = std::thread::spawn(move || is_any_unwritable(&dirs, &user)).join();
    Ok(StateDir { is_unwritable: asked.map_err(|_| io::Error::other("it panicked"))??, saved_at })
}

/// The kernel is asked, so that ACLs and a file server's own rules count.
fn is_any_unwritable(dirs: &[PathBuf], user: &uzers::User) -> io::Result<bool> {
    let groups = user.groups().into_iter().flatten().map(|group| Gid::from_raw(group.gid()));
    set_thread_groups(&Vec::from_iter(groups))?;
    set_thread_res_gid(Gid::from_raw(user.primary_group_id()), Gid::ROOT, Gid::ROOT)?;
    set_thread_res_uid(Uid::from_raw(user.uid()), Uid::ROOT, Uid::ROOT)?;
    // "Read-only" says nothing, since our own unit sees nearly everything so.
    let is_refused = |dir: &PathBuf| {
        let verdict = access(dir, Access::WRITE_OK | Access::EXEC_OK);
        matches!(verdict, Err(Errno::ACCESS | Errno::PERM | Errno::NOENT | Errno::NOTDIR))
    };
    Ok(dirs.iter().any(is_refused))
}
