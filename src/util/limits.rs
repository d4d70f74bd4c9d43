//! Every bound on untrusted input. `docs/reliability.md` lists them.

use std::time::Duration;

const KIB: u64 = 1024;
const MIB: u64 = 1024 * KIB;

/// Helm refuses a chart with a larger file.
pub const CHART_FILE_BYTES: u64 = 5 * MIB;
/// Helm refuses an archive that expands to more.
pub const CHART_BYTES: u64 = 100 * MIB;
pub const CHART_ENTRIES: usize = 50_000;
/// A path within a chart. macOS opens none that is longer.
pub const PATH_BYTES: usize = 1024;
/// The long names and PAX records of one entry of an archive. Helm's tar reader takes no more.
pub const ENTRY_HEADER_BYTES: u64 = MIB;
/// Charts within charts.
pub const CHART_NESTING: usize = 16;
/// Subcharts at every depth, once for each alias.
pub const SUBCHARTS: usize = 2_000;
/// What the archives of those expand to, together.
pub const SUBCHART_BYTES: u64 = 200 * MIB;
pub const HELMIGNORE_BYTES: u64 = 64 * KIB;
pub const DOWNLOAD_BYTES: u64 = 512 * MIB;
/// A download may not be slower, on average over the time that a server may stay silent.
pub const DOWNLOAD_BYTES_PER_SECOND: u64 = KIB;
/// `kptfile`, its lock, the changelog, or a file of values.
pub const SETTINGS_BYTES: u64 = 5 * MIB;
pub const YAML_DEPTH: usize = 200;
/// What the aliases of one file may expand to.
pub const YAML_ALIAS_BYTES: usize = 32 * MIB as usize;
/// What one run of Helm may print, and so also a file of rendered objects.
pub const RENDER_BYTES: u64 = 200 * MIB;
/// About how many values the CEL rules of one object may copy.
pub const CEL_WORK: usize = 5_000_000;
/// What one ApplicationSet may generate.
pub const APPLICATIONS: usize = 1_000;
/// How often its generators may run, since a matrix runs its second for each result of its first.
pub const GENERATOR_RUNS: usize = 5_000;
/// One run of Helm, unless `CRDPACK_HELM_TIMEOUT` gives other seconds.
pub const HELM_TIME: Duration = Duration::from_secs(300);
