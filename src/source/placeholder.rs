//! `{version}` in a source, so that one pin moves everything.

use super::SourceSpec;

pub(super) const PLACEHOLDER: &str = "{version}";

impl SourceSpec {
    /// Fills in `{version}`.
    pub fn with_version(&self, version: &str) -> Self {
        let fill = |text: &Option<String>| text.as_ref().map(|text| text.replace(PLACEHOLDER, version));
        Self {
            repo: fill(&self.repo),
            chart: fill(&self.chart),
            oci: fill(&self.oci),
            git: fill(&self.git),
            directory: fill(&self.directory),
            git_ref: fill(&self.git_ref),
            url: fill(&self.url),
            path: fill(&self.path),
            version: fill(&self.version),
            ..self.clone()
        }
    }

    /// The source with `{version}` where its ref, URL or path spells the version out.
    pub fn following(&self, version: &str) -> Self {
        let follow = |text: &Option<String>| text.as_deref().map(|text| with_placeholder(text, version));
        // The version may also be part of the host, by chance.
        let follow_below_host = |url: &str| {
            let (origin, path) = url.split_at(url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at));
            origin.to_owned() + &with_placeholder(path, version)
        };
        Self {
            git_ref: follow(&self.git_ref),
            url: self.url.as_deref().map(follow_below_host),
            path: follow(&self.path),
            ..self.clone()
        }
    }
}

/// Replaces `version` where it is no part of a longer number. A text that has the placeholder is as its author meant it.
pub fn with_placeholder(text: &str, version: &str) -> String {
    if !version.contains('.') || text.contains(PLACEHOLDER) {
        return text.to_owned();
    }
    let is_whole = |at: usize| {
        let (before, after) = (&text[..at], &text[at + version.len()..]);
        let continues = after.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
        !before.ends_with(|c: char| c.is_ascii_digit() || c == '.') && !continues
    };
    let (mut out, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(version).filter(|(at, _)| is_whole(*at)) {
        out.extend([&text[copied..at], PLACEHOLDER]);
        copied = at + version.len();
    }
    out + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_version_becomes_the_placeholder() {
        assert_eq!(with_placeholder("v1.2.3/a-1.2.3.tgz", "1.2.3"), "v{version}/a-{version}.tgz");
        assert_eq!(with_placeholder("11.2.3/1.2.30/1.2.3.4/1.2.3", "1.2.3"), "11.2.3/1.2.30/1.2.3.4/{version}");
        assert_eq!(with_placeholder("1.2.3/a-{version}.tgz", "1.2.3"), "1.2.3/a-{version}.tgz");
    }

    #[test]
    fn a_host_never_follows_the_version() {
        let source = SourceSpec { url: Some("https://v1.2.example.com/a-1.2.tgz".into()), ..SourceSpec::default() };
        assert_eq!(source.following("1.2").url.unwrap(), "https://v1.2.example.com/a-{version}.tgz");
    }
}
