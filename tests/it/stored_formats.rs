//! Version 1 of the JSON reports and of scenario files only gains keys. `testdata/formats` has samples from the first
//! release.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::TestDirectory;

const SAMPLE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/formats");

/// The path and JSON type of every non-null leaf of `value`, such as `.run.workers[].cpu: number`.
fn collect_leaf_paths(value: &Value, path: &str) -> BTreeSet<String> {
    let type_name = match value {
        Value::Object(members) => {
            return members
                .iter()
                .flat_map(|(key, child)| collect_leaf_paths(child, &format!("{path}.{key}")))
                .collect();
        }
        Value::Array(items) => {
            return items.iter().flat_map(|item| collect_leaf_paths(item, &format!("{path}[]"))).collect();
        }
        Value::Null => return BTreeSet::new(),
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    BTreeSet::from([format!("{path}: {type_name}")])
}

/// Runs `command_line`, which writes `new.json`, and asserts that this has every leaf of the sample. A leaf that ends
/// with one of `nullable_keys` depends on the platform or on timing, so only its key must be present.
fn assert_has_sample_keys(sample_name: &str, command_line: &str, nullable_keys: &[&str]) {
    let directory = TestDirectory::new();
    directory.write_file("in.txt", "one two three four five six sev\n".repeat(1 << 15));
    let output = directory.run(&command_line.split(' ').collect::<Vec<_>>());
    assert_eq!(output.status, Some(0), "{output:?}");

    let text = fs::read_to_string(directory.path().join("new.json")).unwrap();
    let actual: Value = serde_json::from_str(&text).unwrap();
    let sample: Value =
        serde_json::from_slice(&fs::read(format!("{SAMPLE_DIRECTORY}/{sample_name}")).unwrap()).unwrap();
    assert_eq!((&actual["version"], &actual["kind"]), (&sample["version"], &sample["kind"]));
    for missing in collect_leaf_paths(&sample, "").difference(&collect_leaf_paths(&actual, "")) {
        let is_null = |key: &&str| missing.contains(&format!(".{key}: ")) && text.contains(&format!("\"{key}\":null"));
        assert!(nullable_keys.iter().any(is_null), "{sample_name}: {missing} is missing");
    }
}

#[test]
fn run_report_has_every_released_key() {
    let command_line = "wordcount --speeds 1,30 --grain 1K --report new.json in.txt";
    assert_has_sample_keys("run-v1.json", command_line, &["cpu", "coordinator_time"]);
}

#[test]
fn comparison_report_has_every_released_key() {
    let command_line = "simulate --policies forseti,static --runs 2 --report new.json";
    assert_has_sample_keys("comparison-v1.json", command_line, &["cpu", "coordinator_time"]);
}

#[test]
fn paper_report_has_every_released_key() {
    assert_has_sample_keys("experiments-v1.json", "simulate --paper --runs 1 --report new.json", &[]);
}

#[test]
fn scenario_with_every_released_key_is_simulated() {
    let output = TestDirectory::new().run(&["simulate", &format!("{SAMPLE_DIRECTORY}/scenario-v1.toml")]);
    let table = output.stdout.to_string();
    for expected in
        ["Simulated: every key", "hadoop:split=16M,speculate=true", "2 simulated runs on 3 workers", "seed 7"]
    {
        assert!(table.contains(expected), "expected {expected:?} in {output:?}");
    }
}
