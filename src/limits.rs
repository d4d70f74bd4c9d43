//! Every bound on untrusted input. `docs/reference.md` lists them.

use std::time::Duration;

const MIB: u64 = 1024 * 1024;

/// Helm refuses a chart with a larger file.
pub const CHART_FILE_BYTES: u64 = 5 * MIB;
/// Helm refuses an archive that expands to more.
pub const CHART_BYTES: u64 = 100 * MIB;
pub const CHART_ENTRIES: usize = 50_000;
/// Charts within charts.
pub const CHART_NESTING: usize = 16;
pub const DOWNLOAD_BYTES: u64 = 512 * MIB;
pub const YAML_DEPTH: usize = 200;
/// What the aliases of one document may expand to.
pub const YAML_ALIAS_BYTES: usize = 32 * MIB as usize;
/// What one run of Helm may print.
pub const RENDER_BYTES: u64 = 512 * MIB;
/// One run of Helm, unless `CRDPACK_HELM_TIMEOUT` gives other seconds.
pub const HELM_TIME: Duration = Duration::from_secs(300);
