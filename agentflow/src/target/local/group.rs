//! Process groups that end with the orchestrator.
//!
//! A watchdog must know of a group before anything runs in it, or a SIGKILL between the two steps
//! would leave that process running. So the groups are made ahead and used again and again. The
//! leader of each is a child that has exited and is not waited for: no signal affects it, and it
//! keeps the group's id from being given to anyone else.

use std::{
    fs::File,
    io,
    os::unix::{fs::FileExt, process::CommandExt},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::locked;

/// The process groups of one runner.
#[derive(Clone, Default)]
pub(super) struct Groups(Arc<Mutex<Option<Pool>>>);

struct Pool {
    watchdog: Child,
    /// A line for each group. The watchdog reads it only at the end, so a change wakes nobody.
    roster: File,
    leaders: Vec<Child>,
    /// Positions in `leaders`.
    free: Vec<usize>,
}

impl Groups {
    /// A group with no process in it.
    pub fn take(&self) -> io::Result<Group> {
        let mut pool = locked(&self.0);
        let pool = match &mut *pool {
            Some(pool) => pool,
            none => none.insert(Pool::new()?),
        };
        let position = match pool.free.pop() {
            Some(position) => position,
            None => pool.grow()?,
        };
        Ok(Group {
            id: pool.id(position),
            position,
            groups: self.clone(),
        })
    }

    /// Kills every group, and the watchdog.
    pub fn close(&self) {
        *locked(&self.0) = None;
    }
}

impl Pool {
    fn new() -> io::Result<Self> {
        let roster = tempfile::tempfile()?;
        Ok(Self {
            watchdog: shell(include_str!("watchdog.sh"), roster.try_clone()?.into())?,
            roster,
            leaders: Vec::new(),
            free: Vec::new(),
        })
    }

    fn grow(&mut self) -> io::Result<usize> {
        let (mut leader, position) = (shell("", Stdio::null())?, self.leaders.len());
        leader.stdin = None;
        self.leaders.push(leader);
        self.list(position, None).map(|()| position)
    }

    fn id(&self, position: usize) -> Pid {
        Pid::from_child(&self.leaders[position])
    }

    fn list(&self, position: usize, member: Option<Pid>) -> io::Result<()> {
        let member = member
            .map(|id| id.as_raw_pid().to_string())
            .unwrap_or_default();
        let line = format!("{:10} {member:10}\n", self.id(position).as_raw_pid());
        self.roster
            .write_all_at(line.as_bytes(), (position * line.len()) as u64)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for leader in [&mut self.watchdog].into_iter().chain(&mut self.leaders) {
            signal(Pid::from_child(leader), Signal::KILL);
            _ = leader.wait();
        }
    }
}

/// Starts a shell in a group of its own, out of reach of the terminal's Ctrl-C.
fn shell(script: &str, stdout: Stdio) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", script])
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(stdout)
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
    position: usize,
    groups: Groups,
}

impl Group {
    pub fn id(&self) -> Pid {
        self.id
    }

    /// Tells the watchdog of the process, which may go on to lead a group of its own.
    pub fn note(&self, member: Option<Pid>) {
        // The line is already there, so this needs no room on the disk.
        self.in_pool(|pool| _ = pool.list(self.position, member));
    }

    fn in_pool(&self, action: impl FnOnce(&mut Pool)) {
        let mut pool = locked(&self.groups.0);
        let is_ours = |pool: &&mut Pool| {
            pool.leaders.get(self.position).map(Pid::from_child) == Some(self.id)
        };
        if let Some(pool) = pool.as_mut().filter(is_ours) {
            action(pool);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.note(None);
        self.in_pool(|pool| {
            signal(self.id, Signal::KILL);
            pool.free.push(self.position);
        });
    }
}
