//! Comparisons, sweeps, reports and the simulator, through the command.

use std::fs;

use serde_json::{Value, json};

use crate::support::TestDirectory;

/// A file name with characters that XML must escape. The file has 65,536 bytes in 2,048 lines.
const INPUT: &str = "a&b'c.txt";
const SCENARIO_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/scenarios");

fn create_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_file(INPUT, "one two three four five six sev\n".repeat(2048));
    directory
}

/// Runs a command whose arguments contain no spaces, asserts success, and returns its standard output.
#[track_caller]
fn run_line(directory: &TestDirectory, line: &str) -> String {
    let output = directory.run(&line.split(' ').collect::<Vec<_>>());
    assert_eq!(output.status, Some(0), "{output:?}");
    output.stdout.to_string()
}

fn read_text(directory: &TestDirectory, name: &str) -> String {
    fs::read_to_string(directory.path().join(name)).unwrap()
}

fn read_json(directory: &TestDirectory, name: &str) -> Value {
    serde_json::from_str(&read_text(directory, name)).unwrap()
}

fn get_items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

#[test]
fn run_report_accounts_for_every_byte() {
    let directory = create_directory();
    run_line(&directory, &format!("wordcount --speeds 1,2x2 --grain 1K --report r.json {INPUT}"));
    let report = read_json(&directory, "r.json");
    let workers = get_items(&report["run"]["workers"]);
    let segments = workers.iter().flat_map(|worker| get_items(&worker["segments"]));
    assert_eq!(segments.map(|segment| segment["bytes"].as_u64().unwrap()).sum::<u64>(), 65536);
    assert_eq!((workers.len(), &report["run"]["policy"]), (3, &json!("forseti")));
    assert_eq!(report["provenance"]["speeds"], json!([1.0, 2.0, 2.0]));
}

#[test]
fn repeated_report_option_writes_every_file() {
    let reports = "--report r.json --report r.csv --report r.svg --report r.html";
    for (line, csv_header) in [
        (format!("count {reports} {INPUT}"), "worker,cpu,"),
        (format!("compare --policies static --runs 1 {reports} -- count {INPUT}"), "policy,run,"),
        (format!("simulate --policies static --runs 1 {reports}"), "policy,run,"),
        (format!("simulate --policies static --runs 1 --sweep size=1G {reports}"), "size,policy,"),
    ] {
        let directory = create_directory();
        run_line(&directory, &line);
        for (name, prefix) in [("r.json", "{"), ("r.csv", csv_header), ("r.svg", "<svg"), ("r.html", "<!DOCTYPE")] {
            assert!(read_text(&directory, name).starts_with(prefix), "{line}: {name}");
        }
        let svg = read_text(&directory, "r.svg");
        assert!(!["var(", "hsl(", "<style", "NaN", "inf,"].iter().any(|text| svg.contains(text)), "{line}");
    }
}

#[test]
fn user_text_is_escaped_in_html_and_svg() {
    let directory = create_directory();
    run_line(&directory, &format!("grep --report r.html --report r.svg -e one -e <script>\u{1b} {INPUT}"));
    for name in ["r.html", "r.svg"] {
        let page = read_text(&directory, name);
        assert!(page.contains("&#60;script&#62;") && page.contains("a&#38;b&#39;c") && !page.contains('\u{1b}'));
    }
}

#[test]
fn custom_policy_name_is_escaped_in_every_format() {
    use forseti::lab::{Report, ReportFormat, Scenario, simulate_scenario};

    struct NamedPolicy;
    impl forseti::Policy for NamedPolicy {}
    impl std::fmt::Display for NamedPolicy {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("=1,<b>\t")
        }
    }

    let policy: std::sync::Arc<dyn forseti::Policy> = std::sync::Arc::new(NamedPolicy);
    let comparison = simulate_scenario(&Scenario::from_speeds(&[1.0]).unwrap(), &[policy.into()], Some(1)).unwrap();
    let report = Report::from_comparison(&comparison);
    assert!(report.render(ReportFormat::Csv).contains("\n\"'=1,<b>\t\",0,"));
    assert!(!report.render(ReportFormat::Html).contains("<b>") && !report.to_string().contains('\t'));
}

#[cfg(unix)]
#[test]
fn reports_keep_only_program_name_of_pipe_command() {
    let reports = "--report r.json --report r.html --report r.svg --report r.csv";
    let command = format!("{INPUT} -- /usr/bin/env TOKEN=example-secret cat");
    for line in [
        format!("pipe {reports} {command}"),
        format!("compare --policies static --runs 1 {reports} -- pipe {command}"),
        format!("compare --policies static --runs 1 --sweep workers=1 {reports} pipe {command}"),
    ] {
        let directory = create_directory();
        assert!(!run_line(&directory, &line).contains("example-secret"));
        for name in ["r.json", "r.html", "r.svg", "r.csv"] {
            assert!(!read_text(&directory, name).contains("example-secret"), "{line}: {name}");
        }
        assert!(read_json(&directory, "r.json")["title"].as_str().unwrap().ends_with(" -- env"), "{line}");
    }
}

#[test]
fn unwritable_report_is_rejected_before_run() {
    let directory = create_directory();
    directory.write_file("data.json", "original\n");
    directory.run(&["wordcount", "--report", "r.png", INPUT]).assert_error(&[".json, .svg or .html"]);
    directory.run(&["wordcount", "--report", "absent/r.svg", INPUT]).assert_error(&["absent"]);
    directory.run(&["simulate", "--report", "r.svg", "--report", "./r.svg"]).assert_error(&["same file"]);
    let output = directory.run(&["wordcount", "--report", "r.svg", "--report", "data.json", "data.json"]);
    output.assert_error(&["also the output"]);
    assert_eq!(read_text(&directory, "data.json"), "original\n");
}

#[test]
fn compare_reports_every_run_of_each_policy_and_of_fast_cores() {
    let directory = create_directory();
    let policies = "--policies static,forseti:omega=0.1,sigma=0.9 --policy chunks:size=1K";
    let options = "--speeds 1,2x2 --runs 2 --concurrent 2 --report r.json --report r.csv";
    let table = run_line(
        &directory,
        &format!("compare {policies} {options} -- count --cpus {} {INPUT}", forseti::get_allowed_cpus()[0]),
    );
    assert!(table.contains("6 workers shared 1 CPU."), "{table}");

    let report = read_json(&directory, "r.json");
    let rows = get_items(&report["comparison"]["rows"]);
    let names: Vec<_> = rows.iter().map(|row| &row["name"]).collect();
    assert_eq!(names, ["static", "forseti:omega=0.1,sigma=0.9", "chunks:size=1K", "fast cores only (2)"]);
    let csv = read_text(&directory, "r.csv");
    assert_eq!(csv.lines().count(), 1 + 4 * 2);
    let csv_time: f64 = csv.lines().nth(2).unwrap().split(',').nth(2).unwrap().parse().unwrap();
    assert!((csv_time - rows[0]["time"]["samples"][1].as_f64().unwrap()).abs() < 1e-12);
    assert!(cfg!(windows) || rows[0]["cpu_time"]["min"].as_f64().unwrap() > 0.0);
    assert_eq!(report["provenance"]["forseti_version"], env!("CARGO_PKG_VERSION"));
    assert!(report["provenance"]["input_bytes"].as_u64().unwrap() >= 65536);
}

#[test]
fn links_delay_workers_by_emitted_bytes() {
    let directory = TestDirectory::new();
    // Each half has over 16 KiB of distinct words, which take the slow link at least 0.1 s.
    directory.write_file("in.txt", (0..4096).map(|number| format!("word{number:04}\n")).collect::<String>());
    run_line(&directory, "wordcount --links 1G,160K --policy static --grain 1K --report r.json in.txt");
    let report = read_json(&directory, "r.json");
    assert!(report["run"]["map_time"].as_f64().unwrap() >= 0.09, "{report}");
}

#[cfg(target_os = "linux")]
#[test]
fn busy_option_pins_workers_and_excludes_spinners_from_cpu_time() {
    let directory = create_directory();
    let cpu = forseti::get_allowed_cpus()[0];
    // The job sleeps, so it uses far less CPU time than the spinner does meanwhile.
    directory.write_file("slow.sh", "sleep 0.2; cat >/dev/null");
    let job = format!("pipe -j 1 {INPUT} -- sh slow.sh");
    let table =
        run_line(&directory, &format!("compare --policies static --runs 1 --busy {cpu}:1 --report r.json -- {job}"));
    assert!(table.contains(&format!("CPU {cpu} also ran 1 spinner.")), "{table}");
    let row = &read_json(&directory, "r.json")["comparison"]["rows"][0];
    assert_eq!(row["typical"]["workers"][0]["cpu"], cpu);
    assert!(row["cpu_time"]["max"].as_f64().unwrap() < row["time"]["max"].as_f64().unwrap() / 2.0, "{row}");
}

#[cfg(unix)]
#[test]
fn compare_fails_if_outputs_differ() {
    let arguments = ["compare", "--", "pipe", INPUT, "--", "sh", "-c", "cat >/dev/null; echo $$"];
    create_directory().run(&arguments).assert_error(&["differs"]);
}

#[test]
fn compare_rejects_invalid_settings() {
    let directory = create_directory();
    directory.run_with_stdin(&["compare", "--", "wordcount"], "read once\n").assert_error(&["needs files"]);
    for (options, expected) in [
        (&["--policies", "nonsense"][..], "steal-half"),
        (&["--busy", "9999:1"], "9999"),
        (&["--speeds", "1-2"], "1,2,3"),
        (&["--speeds", "1,2", "--policy", "static:weights=1/2/3"], "expected 2"),
        (&["--sweep", "size=1K"], "{size}"),
        (&["--sweep", "ratio=1", "--sweep", "workers=1"], "--sweep can be given only once"),
    ] {
        directory.run(&[&["compare"], options, &["--", "count", INPUT]].concat()).assert_error(&[expected]);
    }
}

#[test]
fn live_sweep_varies_workers_and_job() {
    let directory = create_directory();
    let get_provenances = |sweep: &str, job: &str, key: &str| {
        run_line(&directory, &format!("compare --policies static --runs 1 --sweep {sweep} --report r.json -- {job}"));
        let report = read_json(&directory, "r.json");
        Value::from_iter(get_items(&report["sweep"]["points"]).iter().map(|point| point["provenance"][key].clone()))
    };
    assert_eq!(
        get_provenances("ratio=1,4", &format!("count -j 2 {INPUT}"), "speeds"),
        json!([[1.0, 1.0], [1.0, 0.25]])
    );
    directory.write_file("1K.txt", "a\n".repeat(512));
    directory.write_file("2K.txt", "a\n".repeat(1024));
    assert_eq!(get_provenances("size=1K,2K", "count --grain 1K {size}.txt", "input_bytes"), json!([1024, 2048]));
}

#[test]
fn simulated_sweeps_match_closed_forms() {
    let directory = TestDirectory::new();
    // The default job takes 10.24 s at speed 1. Under `chunks`, each worker has one handover between two pieces.
    for (options, expected_times) in [
        ("--policy static --speeds 1,1 --sweep ratio=1,4", [5.12, 20.48]),
        ("--policy static --speeds 1,2 --sweep workers=2,8", [5.12, 1.28]),
        ("--policy static --speeds 1,1 --sweep size=100M,1000M", [0.5, 5.0]),
        ("--policy chunks:size=256M --speeds 1,1 --sweep handover=0,2s", [5.12, 7.12]),
    ] {
        run_line(&directory, &format!("simulate {options} --runs 1 --report r.json"));
        let report = read_json(&directory, "r.json");
        for (index, expected) in expected_times.into_iter().enumerate() {
            let actual = report["sweep"]["points"][index]["comparison"]["rows"][0]["time"]["mean"].as_f64().unwrap();
            assert!((actual / expected - 1.0).abs() < 0.01, "{options}: expected {expected}, got {actual}");
        }
    }
}

#[test]
fn policy_that_loses_on_every_seed_is_reported_slower() {
    let directory = TestDirectory::new();
    directory.write_file("s.toml", fs::read(format!("{SCENARIO_DIRECTORY}/noisy-neighbour.toml")).unwrap());
    run_line(&directory, "simulate s.toml --policies forseti,static --runs 20 --report r.json");
    let report = read_json(&directory, "r.json");
    let rows = &report["comparison"]["rows"];
    assert_eq!([&rows[0]["verdict"], &rows[1]["verdict"]], ["best", "slower"]);
    assert_eq!(report["provenance"]["scenario"], read_text(&directory, "s.toml"));
    assert_eq!(report["provenance"]["seed"], 1);
}

#[test]
fn every_example_scenario_runs_live_and_simulates_deterministically() {
    let directory = create_directory();
    for entry in fs::read_dir(SCENARIO_DIRECTORY).unwrap() {
        directory.write_file("s.toml", fs::read(entry.unwrap().path()).unwrap());
        assert_eq!(run_line(&directory, &format!("count -l --scenario s.toml {INPUT}")), "2048\n");
        let simulate = || run_line(&directory, "simulate s.toml --policies forseti,late --runs 1");
        let table = simulate();
        assert!(table.starts_with("Simulated") && table.contains("\nlate") && table == simulate());
    }
}

#[test]
fn scenario_error_names_file_and_line() {
    let directory = create_directory();
    directory.write_file("s.toml", "version = 1\npolicies = [\n'hadop']\n[[workers]]\n");
    directory.run(&["simulate", "s.toml"]).assert_error(&["s.toml:3", "late"]);
    directory.write_file("s.toml", "version = 1\n[[workers]]\nspeed = 0\n");
    directory.run(&["count", "--scenario", "s.toml", INPUT]).assert_error(&["s.toml:3"]);
}

#[test]
fn cores_lists_each_allowed_cpu() {
    let table = run_line(&TestDirectory::new(), "cores");
    let cpus: Vec<usize> =
        table.lines().skip(1).map(|line| line.split('\t').next().unwrap().parse().unwrap()).collect();
    assert!(cpus == forseti::get_allowed_cpus() && table.contains("1.00"));
}

#[test]
fn cores_scenario_can_be_simulated() {
    let directory = TestDirectory::new();
    directory.write_file("s.toml", run_line(&directory, "cores --scenario"));
    let table = run_line(&directory, "simulate s.toml --policies static");
    assert!(table.contains(&format!("on {} worker", forseti::get_allowed_cpus().len())), "{table}");
}
