//! Runs a rendering program within limits on time and output.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use wait_timeout::ChildExt;

use crate::util::cleanup::Process;
use crate::util::error::{Help, problem};
use crate::util::limits;
use crate::util::text::binary_size;

/// A path as it is, or a bare name on PATH.
pub fn find_program(name: &Path) -> Option<PathBuf> {
    if name.components().count() > 1 { name.is_file().then(|| name.to_owned()) } else { which::which(name).ok() }
}

pub fn run(mut command: Command, title: &str) -> Result<Output> {
    let limit = time_limit()?;
    let process = Process::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))
        .with_context(|| format!("cannot start {title} ({})", command.get_program().display()))
        .help("check that the file is a program that this user may run")?;
    collect(&process, title, limit)
}

/// More than any error message needs.
const STDERR_BYTES: u64 = 1 << 20;

/// The time limit covers the pipes too: a wrapper script can end and leave a child that holds them open.
fn collect(process: &Process, title: &str, limit: Duration) -> Result<Output> {
    let deadline = Instant::now() + limit;
    let left = || deadline.saturating_duration_since(Instant::now());
    let too_slow = || {
        problem(
            format!("{title} ran past the limit of {} seconds", limit.as_secs()),
            "look for a template that loops, or raise CRDPACK_HELM_TIMEOUT",
        )
    };
    let stdout = process.child().stdout.take();
    let pipes = stdout.zip(process.child().stderr.take());
    let (stdout, mut stderr) = pipes.with_context(|| format!("cannot read what {title} prints"))?;
    let stdout = in_background(|| first_bytes(stdout, limits::RENDER_BYTES + 1));
    let stderr = in_background(move || {
        let kept = first_bytes(&mut stderr, STDERR_BYTES)?;
        io::copy(&mut stderr, &mut io::sink()).map(|_| kept)
    });

    let stdout = stdout.recv_timeout(left()).map_err(|_| too_slow())??;
    if stdout.len() as u64 > limits::RENDER_BYTES {
        let cause = format!("{title} printed more than the limit of {}", binary_size(limits::RENDER_BYTES));
        bail!(problem(cause, "look for a template that loops"));
    }
    let stderr = stderr.recv_timeout(left()).map_err(|_| too_slow())??;
    let status = process.child().wait_timeout(left())?.ok_or_else(too_slow)?;
    Ok(Output { status, stdout, stderr })
}

fn first_bytes(pipe: impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || sender.send(work()).is_ok());
    receiver
}

fn time_limit() -> Result<Duration> {
    let Ok(seconds) = std::env::var("CRDPACK_HELM_TIMEOUT") else { return Ok(limits::HELM_TIME) };
    let parsed = seconds.parse::<u32>().with_context(|| format!("CRDPACK_HELM_TIMEOUT is `{seconds}`"));
    Ok(Duration::from_secs(parsed.help("give it a whole number of seconds")?.into()))
}
