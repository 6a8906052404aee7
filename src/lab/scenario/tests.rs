//! Parsing of valid, invalid and randomly generated scenarios and lists.

use fastrand::Rng;
use toml::{Table, Value};

use super::*;
use crate::fuzz::{check_property, choose_one, corrupt_bytes};
use crate::schedule::Speed;
use crate::units::parse_seconds;

fn build_speeds(workers: &str, run_index: usize) -> Vec<Speed> {
    Scenario::parse(&format!("version = 1\n[[workers]]\n{workers}")).unwrap().build_machine(run_index).speeds
}

#[test]
fn lists_repeat_entries() {
    assert_eq!(parse_speeds("1, 2x3 ,0.5").unwrap(), [1.0, 2.0, 2.0, 2.0, 0.5]);
    assert_eq!(parse_links("1Kx2,3MB/s").unwrap(), [1024.0, 1024.0, 3_145_728.0]);
}

#[test]
fn invalid_list_error_shows_valid_syntax() {
    for text in ["", "1,,2", "0", "-1", "fast", "2x", "2x0", "x2", "1-2-3", "nan", "inf", "1x2x3"] {
        assert!(parse_speeds(text).unwrap_err().to_string().contains("1,2,3"), "{text}");
        assert!(parse_links(text).unwrap_err().to_string().contains("10M"), "{text}");
    }
    assert!(parse_speeds("1x4096,1").unwrap_err().to_string().contains("4096"));
}

#[test]
fn steps_and_stalls_combine_in_any_order() {
    let text =
        "speed = 2\nsteps = [{ at = 3, speed = 5 }, { at = '1s', speed = 4 }]\nstalls = [{ at = 2, for = '1500ms' }]";
    assert_eq!(
        [0.0, 1.0, 2.0, 3.2, 3.5].map(|time| build_speeds(text, 0)[0].get_value_at(time)),
        [2.0, 4.0, 0.0, 0.0, 5.0]
    );
}

#[test]
fn walk_is_deterministic_bounded_and_independent_per_worker() {
    let text = "count = 2\nspeed = 10\nwalk = { every = '1s', step = 0.1, within = 0.3 }";
    let pair = build_speeds(text, 0);
    assert!(pair == build_speeds(text, 0) && pair != build_speeds(text, 1) && pair[0] != pair[1]);
    for second in 0..500 {
        let (now, next) = (pair[0].get_value_at(f64::from(second)), pair[0].get_value_at(f64::from(second + 1)));
        assert!((7.0..=13.0).contains(&now) && (now - next).abs() <= 1.0);
    }
}

/// A scenario with some of each kind of line, whose values are occasionally extreme or invalid.
fn generate_scenario(rng: &mut Rng) -> Vec<u8> {
    const LINES: [&str; 10] = [
        "count = #",
        "speed = #",
        "link = #",
        "steps = [{ at = @, speed = # }, { at = @, speed = # }]",
        "stalls = [{ at = @, for = @ }, { at = @, for = @ }]",
        "walk = { every = @, step = %, within = %, moves = # }",
        "[[workers]]\nspeed = #",
        "[[jobs]]\nsize = #\nrate = #\nstart = @\nemits = %",
        "[[jobs]]\ncount = #\nfiles = #\nstartup = @\nhandover = @",
        "[[jobs]]\ncosts = [{ from = 0, to = %, factor = # }]",
    ];
    let mut text = String::from("version = 1\n[[workers]]\n");
    for character in LINES.map(|line| if rng.bool() { format!("{line}\n") } else { String::new() }).concat().chars() {
        let literal = character.to_string();
        text += match character {
            '#' | '@' | '%' if rng.u8(..20) == 0 => {
                choose_one(rng, &["0", "-1", "1e-6", "1e6", "1e-300", "nan", "'9T'"])
            }
            '#' => choose_one(rng, &["1", "2", "3", "'7'"]),
            '@' => choose_one(rng, &["0", "1", "2.5", "'1s'", "'250ms'", "'2min'"]),
            '%' => choose_one(rng, &["0", "0.1", "0.5", "1"]),
            _ => &literal,
        };
    }
    if rng.u8(..4) == 0 { corrupt_bytes(rng, text, b"[]{}=,'.-0e\n") } else { text.into() }
}

/// A number, or a time with its unit.
fn parse_number(value: &Value) -> f64 {
    match value {
        Value::String(text) => text.trim().parse().unwrap_or_else(|_| parse_seconds(text).unwrap()),
        other => other.clone().try_into().unwrap(),
    }
}

/// The speed of a `[[workers]]` table at `time`, without its walk.
fn get_reference_speed(group: &Value, time: f64) -> f64 {
    let iter_started = |key| {
        let entries = group.get(key).and_then(Value::as_array).into_iter().flatten();
        entries.filter(|entry| parse_number(&entry["at"]) <= time)
    };
    if iter_started("stalls").any(|stall| time < parse_number(&stall["at"]) + parse_number(&stall["for"])) {
        return 0.0;
    }
    let latest = iter_started("steps").max_by(|a, b| parse_number(&a["at"]).total_cmp(&parse_number(&b["at"])));
    latest.unwrap_or(group).get("speed").map_or(1.0, parse_number)
}

#[test]
fn any_scenario_fails_at_a_line_or_matches_reference_speeds() {
    check_property(500, generate_scenario, |rng, text| {
        let text = String::from_utf8_lossy(text);
        let speeds = match Scenario::parse(&text) {
            Ok(scenario) => scenario.build_machine(0).speeds,
            Err(error) => return assert!((1..=text.split('\n').count() as u64).contains(&error.line().unwrap())),
        };
        let table: Table = text.parse().unwrap();
        let groups = table["workers"].as_array().unwrap().iter();
        let workers: Vec<_> =
            groups.flat_map(|group| vec![group; group.get("count").map_or(1.0, parse_number) as usize]).collect();
        assert_eq!(speeds.len(), workers.len());
        for (speed, group) in speeds.iter().zip(workers) {
            let time = choose_one(rng, &[0.0, 0.25, 1.0, 2.0, 2.5, 3.0, 120.0, 1e12]);
            let (expected, within) =
                (get_reference_speed(group, time), group.get("walk").map_or(0.0, |walk| parse_number(&walk["within"])));
            assert!(
                (expected * (1.0 - within)..=expected * (1.0 + within)).contains(&speed.get_value_at(time)),
                "at {time}"
            );
        }
    });
}

#[test]
fn error_names_line_and_expected_value() {
    for (text, line, expected) in [
        ("version = 2\n[[workers]]", 1, "version 1"),
        ("[[workers]]", 1, "version"),
        ("version = 1\nworkers = []", 1, "at least one"),
        ("version = 1\n[[workers]]\n\nsped = 2", 4, "`speed`"),
        ("version = 1\n[[workers]]\nspeed = 0", 3, "0.000001"),
        ("version = 1\n[[workers]]\nstalls = [\n{ at = 'soon', for = 1 }]", 4, "250ms"),
        ("version = 1\n[[workers]]\ncount = 4096\n[[workers]]", 4, "4096"),
        ("version = 1\n[[workers]]\n[[jobs]]\nsize = '3 apples'", 4, "10G"),
        ("version = 1\n[[workers]]\n[[jobs]]\ncosts = [{ from = 0.5, to = 0.2, factor = 2 }]", 3, "in order"),
        ("version = 1\n[[workers]]\npower = { busy = 2, idle = 1 }\n[[workers]]", 4, "`power`"),
        ("version = 1\n[[workers]]\nlink = 10M", 3, "quot"),
    ] {
        let error = Scenario::parse(text).unwrap_err();
        assert!(error.line() == Some(line) && error.to_string().contains(expected), "{text:?}: {error}");
    }
}

#[test]
fn scenario_with_bom_and_crlf_is_parsed() {
    assert_eq!(
        Scenario::parse("\u{feff}version = 1\r\n[[workers]]\r\ncount = 3\r\n").unwrap().build_machine(0).speeds.len(),
        3
    );
}

#[test]
fn work_sums_costs_of_overlapped_ranges() {
    let costs = "[{ from = 0.1, to = 0.2, factor = 3 }, { from = 0.5, to = 1, factor = 0.5 }]";
    let text = format!("version = 1\n[[workers]]\n[[jobs]]\nsize = 100\nrate = 1\ncosts = {costs}");
    let job = &Scenario::parse(&text).unwrap().jobs[0];
    for (range, expected) in [(0.0..0.1, 10.0), (0.15..0.6, 15.0 + 30.0 + 5.0), (0.0..1.0, 10.0 + 30.0 + 30.0 + 25.0)] {
        assert!((job.get_work(range.clone()) - expected).abs() < 1e-9, "{range:?}");
    }
}
