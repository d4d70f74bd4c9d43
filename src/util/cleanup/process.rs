//! Programs that end when we do, with all that they started.
//!
//! Each shares a process group with a guard: a shell that waits on a pipe from us, and kills the group when the pipe
//! closes. The system closes it however we end, so this holds for SIGKILL too.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};

use super::{in_use, locked};

pub struct Process(Arc<Running>);

pub(super) struct Running {
    /// None on a system without a shell.
    guard: Option<Mutex<Child>>,
    child: Mutex<Child>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut in_use = in_use();
        let mut guard = start_guard().ok();
        if let Some(group) = guard.as_ref().and_then(|guard| i32::try_from(guard.id()).ok()) {
            command.process_group(group);
        }
        let child = command.spawn().inspect_err(|_| guard.iter_mut().for_each(kill_group))?;
        let running = Arc::new(Running { guard: guard.map(Mutex::new), child: Mutex::new(child) });
        in_use.processes.push(running.clone());
        Ok(Self(running))
    }

    pub fn child(&self) -> MutexGuard<'_, Child> {
        locked(&self.0.child)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.stop();
        in_use().processes.retain(|running| !Arc::ptr_eq(running, &self.0));
    }
}

impl Running {
    pub(super) fn stop(&self) {
        self.guard.iter().for_each(|guard| kill_group(&mut locked(guard)));
        let mut child = locked(&self.child);
        // It may have ended by itself.
        let _ = child.kill().and_then(|()| child.wait());
    }
}

fn start_guard() -> io::Result<Child> {
    let mut guard = Command::new("/bin/sh");
    guard.args(["-c", "read line; kill -s KILL 0"]).env_clear().process_group(0);
    guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

fn kill_group(guard: &mut Child) {
    drop(guard.stdin.take());
    let _ = guard.wait();
}
