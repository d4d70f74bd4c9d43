//! Runs a rendering program within limits on time and output.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use wait_timeout::ChildExt;

use crate::error::{Help, problem};
use crate::limits;

/// A path as it is, or a bare name on PATH.
pub fn find_program(name: &Path) -> Option<PathBuf> {
    if name.components().count() > 1 {
        return name.is_file().then(|| name.to_owned());
    }
    let file = if cfg!(windows) { name.with_extension("exe") } else { name.to_owned() };
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(&file)).find(|path| path.is_file())
}

pub fn run(mut command: Command, title: &str) -> Result<Output> {
    let limit = time_limit()?;
    let mut child = (command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn())
        .with_context(|| format!("cannot start {title} ({})", command.get_program().display()))
        .help("check that the file is a program that this user may run")?;
    let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
    let Some(status) = child.wait_timeout(limit)? else {
        child.kill()?;
        child.wait()?;
        bail!(problem(
            format!("{title} ran past the limit of {} seconds", limit.as_secs()),
            "look for a template that loops, or raise CRDPACK_HELM_TIMEOUT"
        ));
    };
    let collect = |reader: Reader| reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    let (stdout, stderr) = (collect(stdout)?, collect(stderr)?);
    if stdout.len() as u64 > limits::RENDER_BYTES {
        let cause = format!("{title} printed more than the limit of {} MiB", limits::RENDER_BYTES >> 20);
        bail!(problem(cause, "look for a template that loops"));
    }
    Ok(Output { status, stdout, stderr })
}

type Reader = std::thread::JoinHandle<std::io::Result<Vec<u8>>>;

/// Past the limit the pipe is closed, which ends the program.
fn drain(pipe: Option<impl Read + Send + 'static>) -> Reader {
    std::thread::spawn(|| {
        let mut bytes = Vec::new();
        pipe.map(|pipe| pipe.take(limits::RENDER_BYTES + 1).read_to_end(&mut bytes)).transpose()?;
        Ok(bytes)
    })
}

fn time_limit() -> Result<Duration> {
    let Ok(seconds) = std::env::var("CRDPACK_HELM_TIMEOUT") else { return Ok(limits::HELM_TIME) };
    let parsed = seconds.parse::<u32>().with_context(|| format!("CRDPACK_HELM_TIMEOUT is `{seconds}`"));
    Ok(Duration::from_secs(parsed.help("give it a whole number of seconds")?.into()))
}
