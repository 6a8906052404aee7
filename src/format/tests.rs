//! Checks each format against an independent reader.

use std::path::Path;

use bstr::{BString, ByteSlice};
use fastrand::Rng;
use regex::bytes::Regex;
use serde_json::Value;

use super::header::HeadText;
use super::plan::FilePlan;
use super::*;
use crate::fuzz::{check_property, choose_one, concat_random_tokens, corrupt_bytes, repeat_randomly};
use crate::scan::csv::{CsvDialect, CsvState};

/// The rows of a text, with `None` for an absent cell, and the number of records that were rejected.
type Parsed = (Vec<Vec<Option<BString>>>, usize);

/// Parses `text` as far as its first fatal error. The layout is that of a file which starts with `head`.
fn parse_with_head(options: &FormatOptions, fields: &[Field], head: &[u8], text: &[u8]) -> Parsed {
    let plan =
        FilePlan::new(&HeadText::new(head), options.select_format(Path::new(""), fields), fields, options).unwrap();
    let (mut rows, mut error_count) = (Vec::new(), 0);
    _ = Parser::new(fields.into(), TotalRow::Keep).parse_text(0, &plan, text, true, &mut |input, batch| {
        let get_cell = |column: &Column, row: usize| {
            Some(column.spans[row])
                .filter(|&cell| cell != Column::ABSENT)
                .map(|cell| cell.of(column.get_text(input)).into())
        };
        let get_row = |row| (0..fields.len()).map(|index| get_cell(batch.get_column(index), row)).collect();
        rows.extend((0..batch.records.len()).map(get_row));
        error_count += batch.malformed.len() + batch.fatal.iter().count();
        batch.fatal.take().map_or(Ok(()), |(_, error)| Err(error))
    });
    (rows, error_count)
}

fn parse(syntax: Syntax, fields: &str, text: impl AsRef<[u8]>) -> Parsed {
    parse_with_head(
        &FormatOptions { syntax, ..FormatOptions::default() },
        &Field::list(fields).unwrap(),
        b"",
        text.as_ref(),
    )
}

/// Formats rows as `a|b;c|?`, where `?` is an absent cell, followed by a `!` for each rejected record.
fn format_rows((rows, error_count): Parsed) -> String {
    let format_row =
        |row: Vec<Option<BString>>| bstr::join("|", row.into_iter().map(|cell| cell.unwrap_or("?".into())));
    format!("{}{}", bstr::join(";", rows.into_iter().map(format_row)).as_bstr(), "!".repeat(error_count))
}

fn select_cells(cells: &[BString], indices: &[usize]) -> Vec<Option<BString>> {
    indices.iter().map(|&index| cells.get(index).cloned()).collect()
}

fn build_csv_options(dialect: CsvDialect, has_header: bool) -> FormatOptions {
    FormatOptions {
        syntax: if dialect.has_quoting { Syntax::Csv } else { Syntax::ByName },
        separator: Some(dialect.separator),
        escape: dialect.escape,
        header: Some(has_header),
        ..FormatOptions::default()
    }
}

#[test]
fn well_formed_csv_has_the_cells_of_csv_core() {
    const CELLS: [&str; 9] =
        ["", "x", "a longer cell", "\"\"", "\"a,b\"", "\"a\"\"b\"", "\"a\r\nb\"", "5\" nail", "\"a\\\",\\\\\""];
    let mut rng = Rng::with_seed(1);
    for _ in 0..150 {
        let cells = &CELLS[rng.usize(..2)..rng.usize(2..=CELLS.len())];
        let dialect = CsvDialect { escape: cells.contains(&CELLS[8]).then_some(b'\\'), ..CsvDialect::new(b',') };
        let (width, terminator) = (rng.usize(2..6), choose_one(&mut rng, &["\n", "\r\n", "\r"]));
        let row_count = choose_one(&mut rng, &[1, 5, 400]);
        let mut generate_row = || (0..width).map(|_| choose_one(&mut rng, cells)).collect::<Vec<_>>().join(",");
        let text = (0..row_count).map(|_| generate_row()).collect::<Vec<_>>().join(terminator) + terminator;

        let mut reader = csv_core::ReaderBuilder::new().escape(dialect.escape).nfa(true).build();
        let (mut rows, mut row, mut rest, mut output) = (Vec::new(), Vec::new(), text.as_bytes(), [0; 64]);
        while let (csv_core::ReadFieldResult::Field { record_end }, read_len, len) =
            reader.read_field(rest, &mut output)
        {
            rest = &rest[read_len..];
            row.push(BString::from(&output[..len]));
            rows.extend(record_end.then(|| std::mem::take(&mut row)));
        }
        rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
        let indices = [0, rng.usize(..6), width - 1];
        let expected = (rows.iter().map(|row| select_cells(row, &indices)).collect(), 0);
        let actual =
            parse_with_head(&build_csv_options(dialect, false), &indices.map(Field::from_index), b"", text.as_bytes());
        assert_eq!(actual, expected, "{text:?}");
    }
}

/// Splits `text` into rows of raw cells by running the grammar over one byte at a time.
fn split_serially(text: &[u8], dialect: CsvDialect) -> Vec<Vec<BString>> {
    let (mut rows, mut state) = (vec![vec![BString::default()]], CsvState::CellStart);
    for &byte in text {
        let row = rows.last_mut().unwrap();
        match byte {
            _ if state.is_quoted() || !dialect.is_boundary(byte) => row.last_mut().unwrap().push(byte),
            b'\r' | b'\n' => rows.push(vec![BString::default()]),
            _ => row.push(BString::default()),
        }
        state = dialect.advance(state, byte);
    }
    rows
}

#[test]
fn any_separated_text_has_the_cells_of_a_serial_scan() {
    let generate = |rng: &mut Rng| {
        let tokens =
            [",", ",", ",", "\n", "\n", "\r\n", "\r", "a", " ", "0123456789abcdefghij", "\"a\"", "\",\n\"", "\\", "\""];
        let (token_count, max_count) = (rng.usize(10..=tokens.len()), choose_one(rng, &[10, 200]));
        concat_random_tokens(rng, &tokens[..token_count], max_count).into()
    };
    let quoted_cell = [r#"(?s-u)^ *"((?:[^"]|"")*)(?:"(.*))?$"#, r#"(?s-u)^ *"((?:[^"\\]|""|\\.?)*)(?:"(.*))?$"#];
    let (quoted_cell, escape_pair) =
        (quoted_cell.map(Regex::new), [r#""(")"#, r#"(?s-u)"(")|\\(["\\])"#].map(Regex::new));
    check_property(600, generate, |rng, text| {
        let has_quoting = rng.u8(..4) > 0;
        let dialect =
            CsvDialect { has_quoting, escape: (rng.bool() && has_quoting).then_some(b'\\'), ..CsvDialect::new(b',') };
        let (text, indices) = (repeat_randomly(rng, text), [rng.usize(..5), rng.usize(..2)]);
        if text.find_byteset(b"\0\x1A\xEF\xBB\xBF\t\x0C").is_some() {
            return;
        }
        let variant = usize::from(dialect.escape.is_some());
        let (mut rows, mut error_count) = (Vec::new(), 0);
        for mut row in split_serially(&text, dialect) {
            let is_empty = |cell: &BString| cell.is_empty() || dialect.has_quoting && cell == "\"\"";
            if if let [cell] = &row[..] { cell.find_not_byteset(" ").is_none() } else { row.iter().all(is_empty) } {
                continue;
            }
            let (mut is_invalid, mut is_fatal) = (false, false);
            for cell in row.iter_mut().filter(|_| dialect.has_quoting) {
                let Some(groups) = quoted_cell[variant].as_ref().unwrap().captures(cell) else { continue };
                let (contents, suffix) = (&groups[1], groups.get(2).map(|suffix| suffix.as_bytes().trim_ascii_end()));
                let has_escape = variant == 0 && [contents, b"\""].concat().contains_str("\\\"");
                if suffix
                    .is_none_or(|suffix| !suffix.is_empty() && (has_escape || contents.find_byteset(",\r\n").is_some()))
                {
                    is_invalid = true;
                    is_fatal |= suffix.map_or(contents.trim_ascii_end(), |_| contents).find_byteset("\r\n").is_some();
                }
                let unescaped = escape_pair[variant].as_ref().unwrap().replace_all(contents, b"$1$2");
                *cell = [&unescaped, suffix.unwrap_or_default()].concat().into();
            }
            error_count += usize::from(is_invalid);
            rows.extend((!is_invalid).then(|| select_cells(&row, &indices)));
            if is_fatal {
                break;
            }
        }
        let actual = parse_with_head(&build_csv_options(dialect, false), &indices.map(Field::from_index), b"", &text);
        assert_eq!(actual, (rows, error_count), "{dialect:?}");
    });
}

#[test]
fn rows_under_a_header_are_skipped_or_rejected_by_its_width() {
    let cases = [
        ("1,2,\n3\n,\n\"\"\n \n\x1a\n", "1|2;3|"),
        ("1,2\na,b\n\u{feff}a,b\r\n\u{feff}\"3,4\",5\n", "1|2;3,4|5"),
        ("1,2,3\n4,5\n", "4|5!"),
        ("1,x\ry\n2,z\r3,w\n4\r\r\n", "1|x;2|z;3|w;4|!"),
        (" \"1\" , \"2\"\n\"Best\" film,\"\"\n", "1|2;Best film|"),
        ("\"1,2\"x,3\n\"a\\\"b\",4\n5,\"6", "!!!"),
    ];
    for (text, expected) in cases {
        let (options, fields) = (build_csv_options(CsvDialect::new(b','), true), Field::list("a,b").unwrap());
        assert_eq!(format_rows(parse_with_head(&options, &fields, b"a,b\n", text.as_bytes())), expected, "{text:?}");
    }
}

#[test]
fn any_line_has_the_blank_separated_and_log_fields_of_a_regex() {
    let blank_field = Regex::new(r"(?-u)([^ \t]+)").unwrap();
    let log_field = Regex::new(r#"(?-u)"((?:[^"\\]|\\.?)*)"?|\[((?:[^\]\\]|\\.?)*)\]?|([^ \t]+)"#).unwrap();
    let generate = |rng: &mut Rng| {
        let tokens = [" ", " ", "\t", "\"", "[", "]", "\\", "a", "é", "\r\n", "0123456789abcdefghijklmnopqrstuvwxyz"];
        let max_count = choose_one(rng, &[20, 150]);
        concat_random_tokens(rng, &tokens, max_count).into()
    };
    check_property(300, generate, |rng, text| {
        if text.find_byteset(b"\0\x1A\xEF").is_some() {
            return;
        }
        let (syntax, regex) = if rng.bool() { (Syntax::Log, &log_field) } else { (Syntax::ByName, &blank_field) };
        let (text, indices) = (repeat_randomly(rng, text), [choose_one(rng, &[0, 0, 1, 2, 5, 31, 40]), rng.usize(..3)]);
        let split_line = |line: &[u8]| -> Vec<BString> {
            let groups = regex.captures_iter(line.trim_end_with(|character| character == '\r'));
            groups.map(|groups| groups.iter().flatten().last().unwrap().as_bytes().into()).collect()
        };
        let rows = text.lines().map(split_line).filter(|cells| !cells.is_empty());
        let expected = (rows.map(|cells| select_cells(&cells, &indices)).collect(), 0);
        assert_eq!(parse(syntax, &format!("{},{}", indices[0] + 1, indices[1] + 1), &text), expected);
    });
}

#[test]
fn log_names_count_from_the_time_and_request() {
    let clients = [
        ("192.0.2.1 - -", "?|192.0.2.1|-|-"),
        ("client.example - Jo Doe", "?|client.example|-|Jo Doe"),
        ("shop.example:443 2001:db8::1 id -", "shop.example:443|2001:db8::1|id|-"),
        ("192.0.2.1, unknown, 10.0.0.1 - jo", "?|192.0.2.1|-|jo"),
        ("\"192.0.2.1, 10.0.0.1\" - -", "?|192.0.2.1|-|-"),
        ("Mar 1 web nginx[7]: 192.0.2.1 - -", "Mar 1 web nginx[7]:|192.0.2.1|-|-"),
        ("192.0.2.1", "?|192.0.2.1|?|?"),
        ("", "!"),
    ];
    for (client, expected) in clients {
        let line = format!("{client} [01/Mar/2024:10:00:00 +0000] \"GET / HTTP/1.1\" 200 5");
        assert_eq!(format_rows(parse(Syntax::Log, "vhost,ip,ident,user", line)), expected);
    }
    let requests = [
        (r#""GET /a b HTTP/1.1" 200 - "-" "x \"y\"""#, r#"GET|/a b|200|-|-|x \"y\""#),
        (r#" "GET  /a  HTTP/2"  304  0"#, "GET|/a|304|0|?|?"),
        (r#""GET /a" 200 5 0.003 "r" "x""#, "GET|/a|200|5|?|?"),
        (r#""-" 400 0 - "open"#, "-|?|400|0|?|open"),
        (r#""GET HTTP/1.1" - - """#, "GET|?|-|-||?"),
        (r#""shop.example" "GET /a HTTP/1.1" 200 5"#, "!"),
        (r#""GET /a HTTP/1.1" 200"#, "!"),
        (r#""GET /a HTTP/1.1" 200 5-"#, "!"),
        (r#""GET /a HTTP/1.1 200 5"#, "!"),
    ];
    for (request, expected) in requests {
        let line = format!("::1 - - [t] {request}\n");
        assert_eq!(format_rows(parse(Syntax::Log, "method,path,status,bytes,referer,agent", line)), expected);
    }
}

#[test]
fn any_log_line_has_the_named_fields_of_a_regex() {
    let pair = Regex::new(r#"(?-u)^(.*?)\[([^\[]*?)\][ \t]+"((?:[^"\\]|\\.?)*)(.*)"#).unwrap();
    let numbers = Regex::new(r#"(?-u)^"[ \t]*([0-9]+|-)[ \t]+([0-9]+|-)(?:[ \t]|$)"#).unwrap();
    let generate = |rng: &mut Rng| {
        let (host, path) = ("h".repeat(rng.usize(..70)), "p".repeat(rng.usize(..140)));
        corrupt_bytes(rng, format!("{host} - - [1/May 0] \"GET /{path} HTTP/1.1\" 200 - \"-\""), b" []\"\\-1")
    };
    check_property(3000, generate, |_, line| {
        let groups = pair.captures(line).filter(|groups| groups[1].find_not_byteset(" \t").is_some());
        let numbers = groups.as_ref().and_then(|groups| numbers.captures(&groups[4]));
        if line.find_byteset(b"\r\n\0\x1A\xEF").is_some()
            || numbers.as_ref().is_some_and(|numbers| numbers[0].len() > 64)
        {
            return;
        }
        let row = groups.as_ref().zip(numbers).map(|(groups, numbers)| {
            [&groups[2], &groups[3], &numbers[1], &numbers[2]].map(|cell| Some(cell.into())).into()
        });
        let (rows, _) = parse(Syntax::Log, "time,request,status,bytes", line);
        assert_eq!(rows, Vec::<Vec<_>>::from_iter(row));
    });
}

#[test]
fn logfmt_has_the_last_value_of_each_key() {
    let text = r#"a=1 b="x=\"y\"\n\u00e9 \q" a=2
b a=c:\n

"a=9" ab=1 b=
a="open"#;
    assert_eq!(format_rows(parse(Syntax::Logfmt, "a,b", text)), "2|x=\"y\"\né \\q;c:\\n|;?|!");
}

#[test]
fn any_logfmt_line_has_the_pairs_of_a_regex() {
    let pair =
        regex::bytes::Regex::new(r#"(?s-u)(?:([^ \t="][^ \t=]*)?=|)"([^"]*)("?)|([^ \t=]*)=?([^ \t]*)"#).unwrap();
    let tokens = ["a=", "a=", "b=", "ab=", "a", "=", " ", " ", "\t", "\"", "1", &"x".repeat(40)];
    check_property(
        3000,
        |rng| concat_random_tokens(rng, &tokens, 30).into(),
        |_, line| {
            if !line.is_ascii() || line.trim_ascii().is_empty() || line.find_byteset("\\\r\n\x0b\x0c\x1a\0").is_some() {
                return;
            }
            let (mut expected, mut is_valid) = (vec![None; 2], true);
            for groups in pair.captures_iter(line) {
                let get_group = |indices: [usize; 2]| {
                    indices.iter().find_map(|&index| groups.get(index)).map(|group| group.as_bytes())
                };
                is_valid &= groups.get(3).is_none_or(|closer| !closer.is_empty());
                if let Some(index) = ["a", "ab"].iter().position(|key| Some(key.as_bytes()) == get_group([1, 4])) {
                    expected[index] = get_group([2, 5]).map(BString::from);
                }
            }
            let expected = if is_valid { (vec![expected], 0) } else { (vec![], 1) };
            assert_eq!(parse(Syntax::Logfmt, "a,ab", line), expected);
        },
    );
}

#[test]
fn each_match_of_each_pattern_is_a_row() {
    let patterns = Syntax::Patterns(vec![Pattern::new(r"(?<key>\w*)=(\d)?").unwrap(), Pattern::new("x*").unwrap()]);
    assert_eq!(format_rows(parse(patterns, "key,1,2", "=1 xx b=\n\nnone")), "||1;b|b|?;?|xx|?");
}

#[test]
fn record_with_many_rows_is_passed_on_in_bounded_batches() {
    let cases = [(Syntax::Patterns(vec![Pattern::new("1").unwrap()]), "1"), (Syntax::Jsonl, ".[]")];
    for (syntax, field) in cases {
        let (options, fields) = (FormatOptions { syntax, ..FormatOptions::default() }, Field::list(field).unwrap());
        let plan = FilePlan::new(&HeadText::new(b""), options.select_format(Path::new(""), &fields), &fields, &options);
        let (text, mut batches) = (format!("[1{}]\n", ",1".repeat(70_000)), Vec::new());
        let mut sink = |_: &[u8], rows: &mut ColumnBatch| {
            batches.push((rows.columns[0].spans.len(), rows.is_last_record_incomplete));
            Ok(())
        };
        Parser::new(fields.into(), TotalRow::Keep)
            .parse_text(0, &plan.unwrap(), text.as_bytes(), true, &mut sink)
            .unwrap();
        assert_eq!(batches, [(65_536, true), (70_001 - 65_536, false)]);
    }
}

fn generate_json(rng: &mut Rng, depth: usize) -> String {
    const SCALARS: [&str; 12] =
        ["0", "-0", "7", "1024", "-12.50", "0.001", "1e5", "2.5E-3", "true", "false", "null", "123456789012345"];
    const TEXT: [&str; 12] = [
        "a",
        "some more text",
        " ",
        "é",
        "\\\"",
        "\\\\",
        "\\n\\t\\/\\b",
        "\\u00f4",
        "\\ud83d\\ude00",
        "{[",
        "]},",
        ":",
    ];
    const KEYS: [&str; 8] = ["a", "a", "b", "b", "ab", "", "\\u0061", "a\\\""];
    let choose_spaces =
        |rng: &mut Rng| choose_one(rng, &["", "", "", "", " ", "\t \r", "                                   "]);
    let value = match rng.u8(if depth == 0 { 3..8 } else { 0..(8 - depth as u8).max(2) }) {
        0 => choose_one(rng, &SCALARS).to_owned(),
        1 | 3 => format!("\"{}\"", concat_random_tokens(rng, &TEXT, 6)),
        2 | 4 => format!("[{}]", (0..rng.u8(..4)).map(|_| generate_json(rng, depth + 1)).collect::<Vec<_>>().join(",")),
        _ => {
            let members = (0..rng.u8(..5)).map(|_| {
                format!(
                    "{}\"{}\"{}:{}",
                    choose_spaces(rng),
                    choose_one(rng, &KEYS),
                    choose_spaces(rng),
                    generate_json(rng, depth + 1)
                )
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
    };
    format!("{}{value}{}", choose_spaces(rng), choose_spaces(rng))
}

/// Returns a random path into `value`, which sometimes does not exist, and the value that it selects.
fn generate_path<'a>(rng: &mut Rng, value: &'a Value) -> (String, &'a Value) {
    let (mut path, mut value) = (String::new(), value);
    while rng.u8(..8) < if value.is_object() || value.is_array() { 7 } else { 1 } {
        let keys = value.as_object().into_iter().flat_map(|object| object.keys().map(String::as_str));
        let key = choose_one(rng, &keys.chain(["a"]).collect::<Vec<_>>());
        if value.is_array() != (rng.u8(..8) == 0) {
            let index = rng.usize(..=value.as_array().map_or(0, Vec::len));
            let len = value.as_array().map_or(0, Vec::len);
            let written_index = if rng.bool() {
                index as isize
            } else if index < len {
                index as isize - len as isize
            } else {
                -1 - len as isize
            };
            (path, value) = (format!("{path}{}[{written_index}]", choose_one(rng, &["", "."])), &value[index]);
        } else {
            let quoted = Value::from(key);
            path += &match rng.u8(..3) {
                0 if !key.is_empty() && key.chars().all(char::is_alphanumeric) => format!(".{key}"),
                1 => format!("[{quoted}]"),
                _ => format!(".{quoted}"),
            };
            value = &value[key];
        }
    }
    (path, value)
}

#[test]
fn any_json_is_rejected_exactly_when_serde_json_rejects_it() {
    let generate = |rng: &mut Rng| {
        let line = generate_json(rng, 0);
        corrupt_bytes(rng, line, b"{}[]\"\",,::\\\\ \t001.-+eEtu\x01\xff")
    };
    check_property(5000, generate, |_, text| {
        // Here serde_json has no depth limit, and it knows neither Python's literals nor the marks and padding of files.
        let is_comparable = |line: &&[u8]| {
            line.iter().filter(|byte| b"[{".contains(byte)).count() <= 128
                && line.find_byteset(b"NI\x1A\xEF").is_none()
                && line.first() != Some(&0)
        };
        for line in text.lines().filter(is_comparable) {
            let is_valid = line.find_not_byteset(" \t\r").is_none()
                || line.is_utf8() && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok();
            // The next line must not complete this one.
            assert_eq!(parse(Syntax::Jsonl, ".a[1]", [line, b"\n\"]}\""].concat()).1, usize::from(!is_valid));
        }
    });
}

#[test]
fn any_json_path_selects_the_value_of_serde_json() {
    check_property(
        2000,
        |rng| generate_json(rng, 0).into(),
        |rng, text| {
            let Some((line, Ok(value))) = text.lines().next().map(|line| (line, serde_json::from_slice(line))) else {
                return;
            };
            let (path, expected) = generate_path(rng, &value);
            let text = repeat_randomly(rng, &[line, b"\n", line, b"\r\n"].concat());
            let options = FormatOptions { syntax: Syntax::Jsonl, ..FormatOptions::default() };
            let field = if path.is_empty() { "." } else { &path }.parse().unwrap();
            // Very many paths are followed through an index of each container's children.
            let absent_fields = (0..choose_one(rng, &[0, 0, 0, 64])).map(|index| format!(".z{index}").parse().unwrap());
            let fields: Vec<Field> = std::iter::once(field).chain(absent_fields).collect();
            let (rows, error_count) = parse_with_head(&options, &fields, b"", text.trim_ascii_end());
            assert_eq!((rows.len(), error_count), (text.lines().count(), 0));
            for row in rows {
                match expected {
                    Value::Null => assert_eq!(row[0], None, "{path}"),
                    Value::String(text) => assert_eq!(row[0], Some(text[..].into()), "{path}"),
                    other => {
                        assert_eq!(serde_json::from_slice::<Value>(row[0].as_ref().unwrap()).unwrap(), *other, "{path}")
                    }
                }
            }
        },
    );
}

#[test]
fn any_json_line_reads_the_same_after_lines_of_similar_shape() {
    let generate = |rng: &mut Rng| {
        let mut lines: Vec<Vec<u8>> = (0..3).map(|_| generate_json(rng, 0).into()).collect();
        for _ in 0..6 {
            let original = lines[rng.usize(..3)].clone();
            lines.push(corrupt_bytes(rng, original, b"{}[]\"\",:\\\\ 0001..--eab\x01\xff"));
        }
        lines.extend_from_within(..3);
        bstr::join("\n", lines)
    };
    check_property(3000, generate, |rng, text| {
        let key_paths = [".a", ".b.a,.ab", ".a.a,.a.b,.b", "."];
        let list_paths = [".[]", ".[].a", ".a[]", ".a[].a,.b,.a[].b.a", ".a,.a[]", ".b.a[],.b.b"];
        let fields = choose_one(rng, &[&key_paths[..], &list_paths].concat());
        let mut expected = (Vec::new(), 0);
        for (rows, error_count) in text.lines_with_terminator().map(|line| parse(Syntax::Jsonl, fields, line)) {
            expected = ([expected.0, rows].concat(), expected.1 + error_count);
        }
        assert_eq!(parse(Syntax::Jsonl, fields, text), expected);
    });
}

#[test]
fn repeated_key_replaces_what_a_known_shape_found() {
    let text = "{\"a\":{\"b\":1},\"a\":{}}\n{\"a\":{\"b\":1},\"a\":2}\n{\"a\":{\"b\":1,\"b\":3}}\n";
    assert_eq!(format_rows(parse(Syntax::Jsonl, ".a.b", text.repeat(2))), "?;?;3;?;?;3");
}

#[test]
fn known_shapes_keep_the_elements_of_a_list_apart() {
    let cases = [
        (r#"{"r":[{"a":1,"b":2},{"b":"\u0033"},{"a":4}],"id":5}"#, "5|1|2;5|?|3;5|4|?"),
        (r#"{"r":[{"a":1},{},{"b":2},[]]}"#, "?|1|?;?|?|?;?|?|2;?|?|?"),
        (r#"{"r":[{"a":1},{"a":2}],"id":3,"r":[{"b":4}]}"#, "3|?|4"),
        (r#"{"r":[{"a":1}],"r":[]}"#, ""),
        (r#"{"r":[{"a":1}],"r":null}"#, ""),
    ];
    let text = String::from_iter(cases.map(|(line, _)| format!("{line}\n{line}\n")));
    let expected = Vec::from_iter(cases.iter().flat_map(|(_, rows)| [*rows; 2]).filter(|rows| !rows.is_empty()));
    assert_eq!(format_rows(parse(Syntax::Jsonl, ".id,.r[].a,.r[].b", text)), expected.join(";"));
    assert_eq!(
        format_rows(parse(Syntax::Jsonl, ".r[].a.b", "{\"r\":[{\"a\":{\"b\":1},\"a\":{}},7]}\n".repeat(2))),
        "?;?;?;?"
    );
    assert_eq!(format_rows(parse(Syntax::Jsonl, ".r[]", "{\"r\":null}\n{\"r\":[1]}\n{\"r\":2}\n")), "1!");
}

#[test]
fn long_strings_are_unescaped_as_by_serde_json() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..300 {
        let tokens = ["a", "0123456789", "é", "\\n", "\\\\", "\\\"", "\\/", "\\r", "\\ud83d\\ude00"];
        let token_count = rng.usize(4..=tokens.len());
        let string = format!("\"{}\"", concat_random_tokens(&mut rng, &tokens[..token_count], 200));
        let expected = vec![Some(serde_json::from_str::<String>(&string).unwrap().into())];
        assert_eq!(parse(Syntax::Jsonl, ".", format!("{string}\n").repeat(3)), (vec![expected; 3], 0));
    }
}

#[test]
fn json_lists_make_a_row_for_each_element() {
    let text = r#"{"id":"\n","r":[{"n":"a","t":[1,null]},{"t":[]},{"n":"c\"","t":[["\t"]]}]}
{"id":2,"r":[]}
{"id":3,"r":"text"}
{"id":4,"r":[ 5 ]}"#;
    assert_eq!(
        format_rows(parse(Syntax::Jsonl, ".id,.r[].n,.r[].t[-1]", text)),
        "\n|a|?;\n|?|?;\n|c\"|[\"\\t\"];4|?|?!"
    );
    assert_eq!(format_rows(parse(Syntax::Jsonl, ".r[].t[],.r[].n", text)), "1|a;?|a;[\"\\t\"]|c\"!");
}

#[test]
fn json_accepts_the_literals_of_python_and_unpaired_surrogates() {
    let text = "[NaN]\n[-Infinity]\n[Infinity]\n[\"\\ud83d\\u0041\\ude00\"]\n[nan]\n[Inf]\n[\\\"null]\n[\\n]";
    assert_eq!(format_rows(parse(Syntax::Jsonl, ".[0]", text)), "NaN;-Infinity;Infinity;\u{fffd}A\u{fffd}!!!!");
}

#[test]
fn json_may_nest_128_levels() {
    let count_errors = |depth| parse(Syntax::Jsonl, ".", "[".repeat(depth) + &"]".repeat(depth)).1;
    assert_eq!([128, 129, 100_000].map(count_errors), [0, 1, 1]);
}
