//! examples/umbrella does what its README says.

use crate::support::{Project, tools};

#[test]
fn the_example_runs_offline() {
    need!(tools::program("kubectl"));
    let example = tools::repository().join("examples/umbrella");
    let readme = std::fs::read_to_string(example.join("README.md")).unwrap();
    let command = readme.split("```sh\ncrdpack").nth(1).unwrap().split("```").next().unwrap().replace('\\', "");
    let [helm3, helm4] = need!(tools::helms());
    let verify = |helm, flags: &str| {
        let words = ["-C", example.to_str().unwrap(), "--format=json"].into_iter();
        let words: Vec<&str> = words.chain(command.split_whitespace()).chain(flags.split_whitespace()).collect();
        let run = Project::new().helm(helm).run(&words);
        let findings = run.json()["findings"].take();
        findings.as_array().unwrap().iter().map(|it| it["check"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(verify(&helm3, ""), [""; 0]);
    let rows: Vec<Vec<&str>> =
        readme.lines().filter(|it| it.starts_with("| `")).map(|it| it.split('`').collect()).collect();
    assert_eq!(rows.len(), 4);
    for row in rows {
        assert_eq!(verify(&helm4, row[1]), [row[3]]);
    }
}
