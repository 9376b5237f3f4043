//! Process groups that end with the orchestrator.
//!
//! A watchdog must know of a group before anything runs in it, or a SIGKILL between the two steps
//! would leave that process running. So the groups are made ahead and used again and again. The
//! leader of each is a child that has exited and is not waited for: no signal affects it, and it
//! keeps the group's id from being given to anyone else.

use std::{
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rustix::process::{Pid, Signal, kill_process_group};

/// The process groups of one runner.
#[derive(Clone, Default)]
pub(super) struct Groups(Arc<Mutex<Pool>>);

#[derive(Default)]
struct Pool {
    watchdog: Option<Child>,
    leaders: Vec<Child>,
    free: Vec<Pid>,
}

impl Groups {
    /// A group with no process in it.
    pub fn take(&self) -> io::Result<Group> {
        let mut pool = self.lock();
        let id = match pool.free.pop() {
            Some(id) => id,
            None => pool.grow()?,
        };
        let groups = self.clone();
        Ok(Group { id, groups })
    }

    /// Kills every group, and the watchdog.
    pub fn close(&self) {
        *self.lock() = Pool::default();
    }

    fn lock(&self) -> MutexGuard<'_, Pool> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pool {
    fn grow(&mut self) -> io::Result<Pid> {
        let watchdog = match &mut self.watchdog {
            Some(watchdog) => watchdog,
            None => self.watchdog.insert(shell(include_str!("watchdog.sh"))?),
        };
        let mut leader = shell("")?;
        leader.stdin = None;
        let id = Pid::from_child(&leader);
        self.leaders.push(leader);
        let lifeline = watchdog.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        lifeline.write_all(format!("{}\n", id.as_raw_nonzero()).as_bytes())?;
        Ok(id)
    }

    fn owns(&self, id: Pid) -> bool {
        self.leaders
            .iter()
            .map(Pid::from_child)
            .any(|own| own == id)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for mut leader in self
            .watchdog
            .take()
            .into_iter()
            .chain(self.leaders.drain(..))
        {
            signal(Pid::from_child(&leader), Signal::KILL);
            _ = leader.wait();
        }
    }
}

/// Starts a shell in a group of its own, out of reach of the terminal's Ctrl-C.
fn shell(script: &str) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", script])
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}

/// Signals a group. That fails only if no process is left in it.
pub(super) fn signal(group: Pid, signal: Signal) {
    _ = kill_process_group(group, signal);
}

/// A process group for one process and its children, who are killed when it is dropped.
pub(super) struct Group {
    id: Pid,
    groups: Groups,
}

impl Group {
    pub fn id(&self) -> Pid {
        self.id
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let mut pool = self.groups.lock();
        if pool.owns(self.id) {
            signal(self.id, Signal::KILL);
            pool.free.push(self.id);
        }
    }
}
