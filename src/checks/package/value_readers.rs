//! What a chart's templates can read of its values, judged from their text. It errs toward "is read".

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::helm::chart::Chart;
use crate::helm::chart::templates::{actions, definitions};
use crate::package::keeper;
use crate::util::text::pattern;

/// `.a.b.c`, or a quoted string such as `index` and `dig` take.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:\.\w+)+|"[\w./-]+"|`[\w./-]+`"#));
/// `.Values` handed to something that reads keys which the text does not name.
static ALL_VALUES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:to\w*Yaml|to\w*Json|toToml|deepCopy|[mM]erge\w*(?: \S+)?|omit|range(?:[^=]*=)?|keys)\s+\(?\$?\w*\.Values(?:\.AsMap)?(?:[^.\w]|$)",
        r"|\.Values(?:\.AsMap)?\s*\|\s*(?:to|deepCopy|merge|mustMerge)",
        r"|(?:index|get)\s+\$?\w*\.Values\s+[$(.]",
    ))
});

#[derive(Default)]
pub struct Readers<'a> {
    /// Every key that some action names.
    pub named: HashSet<&'a str>,
    /// Keys whose value is used as it is, as `toYaml` or `with` would, so that anything below may be read.
    pub taken_whole: HashSet<&'a str>,
    pub takes_all_values: bool,
}

impl<'a> Readers<'a> {
    pub fn of(chart: &'a Chart) -> Self {
        let mut readers = Self::default();
        // Any file may reach `tpl`, and so may the defaults.
        let is_candidate = |path: &&String| {
            !path.starts_with("charts/")
                && !path.starts_with("crds/")
                && !path.ends_with(".md")
                && !keeper::is_our_template(path)
        };
        let own = chart.files().keys().filter(is_candidate).filter_map(|path| chart.text(path));
        own.flat_map(actions).for_each(|action| readers.add(action));

        // A subchart's named templates read the values of the chart that includes them.
        for member in chart.family().unwrap_or_default().into_iter().skip(1) {
            let subchart = member.chart;
            let templates = subchart.templates().map(|(_, text)| text);
            let helpers: Vec<&str> = templates.filter(|text| !definitions(text).is_empty()).collect();
            if subchart.is_library()
                || helpers
                    .iter()
                    .flat_map(|text| definitions(text).into_keys())
                    .any(|name| readers.named.contains(name))
            {
                helpers.into_iter().flat_map(actions).for_each(|action| readers.add(action));
            }
        }
        readers
    }

    fn add(&mut self, action: &'a str) {
        self.takes_all_values |= action.contains(".Values") && ALL_VALUES.is_match(action);
        for reference in REFERENCE.find_iter(action).map(|found| found.as_str().trim_matches(['"', '`'])) {
            self.named.insert(reference);
            self.named.extend(reference.split('.'));
            // A quoted key may itself hold dots, as `grafana.ini` does.
            self.taken_whole.extend(reference.rsplit('.').next().into_iter().chain([reference]));
        }
    }
}
