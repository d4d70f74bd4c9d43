//! Programs and temporary folders that do not outlive this process.
//!
//! | How the process ends | Its programs | Its folders |
//! |---|---|---|
//! | By itself | Stopped when dropped | Removed when dropped |
//! | Ctrl-C, SIGTERM, SIGHUP | Stopped before it ends | Removed before it ends |
//! | SIGKILL, a crash | Stopped by their guards | Removed by the next run |

mod folder;
mod process;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

pub use folder::{PrivateFolder, sweep};
pub use process::Process;

struct InUse {
    processes: Vec<Arc<process::Running>>,
    folders: Vec<PathBuf>,
}

/// After a signal this never returns, so no other thread starts more work or reports the stopped work as failed.
fn in_use() -> MutexGuard<'static, InUse> {
    static IN_USE: Mutex<InUse> = Mutex::new(InUse { processes: Vec::new(), folders: Vec::new() });
    static WATCH: Once = Once::new();
    WATCH.call_once(watch_signals);
    locked(&IN_USE)
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watch_signals() {
    let wanted = [SIGINT, SIGTERM].into_iter().chain(hangup_would_end_us().then_some(SIGHUP));
    // Without a handler, a signal ends the process as a kill does.
    let Ok(mut signals) = Signals::new(wanted) else { return };
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        let in_use = in_use();
        in_use.processes.iter().for_each(|process| process.stop());
        in_use.folders.iter().for_each(|path| folder::remove(path));
        // A shell stops its script only if the signal itself ended us. A container's first process cannot end so.
        if std::process::id() != 1 {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        std::process::exit(128 + signal);
    });
}

/// Not under `nohup`. Only Linux tells safe code which signals are ignored.
fn hangup_would_end_us() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|ignored| ignored & (1 << (SIGHUP - 1)) == 0)
}
