//! The calls over the lines and batches of an input.

use std::io::Cursor;
use std::num::ParseIntError;

use forseti::input::Records;
use forseti::{Engine, ErrorKind, Input};

use super::fixtures::{concat_vectors, list_policies, push_item};

fn list_small_grain_engines() -> Vec<Engine> {
    let engine = Engine::builder().workers(3).grain(16).build().unwrap();
    list_policies().into_iter().map(|policy| engine.with_policy(policy)).collect()
}

fn parse_line(line: &[u8]) -> Result<u32, ParseIntError> {
    str::from_utf8(line).unwrap().parse()
}

#[test]
fn line_and_batch_folds_merge_in_input_order() {
    let text: String = (0..3000).map(|n| format!("{n}\n")).collect();
    let directory = tempfile::tempdir().unwrap();
    let (first, second) = text.split_at(text.find("1500\n").unwrap());
    for (name, contents) in [("a", first), ("b", ""), ("c", second)] {
        std::fs::write(directory.path().join(name), contents).unwrap();
    }
    let open_inputs =
        || [Input::paths([directory.path()]).unwrap(), Input::reader("stream", Cursor::new(text.clone()))];
    for engine in list_small_grain_engines() {
        for input in open_inputs() {
            let push_line = |numbers, line: &[u8]| push_item(numbers, parse_line(line).unwrap());
            let numbers = engine.fold_lines(&input, Vec::new, push_line, concat_vectors).unwrap();
            assert!(numbers.into_iter().eq(0..3000), "{engine:?}");
        }
        for input in open_inputs() {
            let append_batch = |bytes, batch: &forseti::Batch<'_>| Ok(concat_vectors(bytes, batch.bytes().to_vec()));
            let bytes = engine.fold_batches(&input, Records::Lines, Vec::new, append_batch, concat_vectors).unwrap();
            assert!(bytes == text.as_bytes(), "{engine:?}");
        }
    }
}

#[test]
fn try_calls_over_lines_add_the_location_of_the_earliest_error() {
    for invalid_line in ["x", ""] {
        let text = format!("{0}{invalid_line}\r\n{0}y\n", "12\r\n".repeat(500));
        let input = Input::bytes("numbers.txt", text);
        let expected_cause = parse_line(invalid_line.as_bytes()).unwrap_err();
        for engine in list_small_grain_engines() {
            let error = engine.try_map_lines(&input, parse_line).unwrap_err();
            assert_eq!(error.to_string(), format!("numbers.txt:501: {expected_cause}"), "{engine:?}");
            assert_eq!((error.kind(), error.downcast_ref()), (ErrorKind::Job, Some(&expected_cause)));

            let add_line = |sum, line: &[u8]| parse_line(line).map(|n| sum + n).map_err(|_| "expected a number");
            let error = engine.try_fold_lines(&input, || 0, add_line, |a, b| a + b).unwrap_err();
            assert_eq!(error.to_string(), "numbers.txt:501: expected a number", "{engine:?}");
        }
    }
}
