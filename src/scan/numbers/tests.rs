//! Number parsing against a regex grammar, and division and rounding against known values.

use bstr::ByteSlice;
use fastrand::Rng;
use regex::Regex;

use super::syntax::NumberError;
use super::*;
use crate::fuzz::{check_property, choose_one, concat_random_tokens};
use crate::scan::Span;

/// Returns the column and its rejected rows. The cell at `first_row` is parsed first, to select the scale to try.
fn parse_column(cells: &[impl AsRef<[u8]>], point: u8, first_row: usize) -> (Numbers, Vec<usize>) {
    let mut text = Vec::new();
    let spans: Vec<Span> =
        cells.iter().map(|cell| Span::new(text.len(), (text.extend(cell.as_ref()), text.len()).1)).collect();
    let syntax = NumberSyntax { decimal_comma: point == b',', thousands: false };
    let (mut numbers, mut rejected_rows) = (Numbers::default(), Vec::new());
    numbers.read(&text, &spans[first_row..=first_row], syntax, |_| {});
    numbers.read(&text, &spans, syntax, |row| rejected_rows.push(row));
    (numbers, rejected_rows)
}

/// Returns each cell as it prints, "missing" or "invalid".
fn format_cells(cells: &[impl AsRef<[u8]>], point: u8, first_row: usize) -> Vec<String> {
    let (numbers, rejected_rows) = parse_column(cells, point, first_row);
    let format_row = |row| numbers.get(row).to_decimal().map_or("missing".to_owned(), |number| number.to_string());
    (0..cells.len())
        .map(|row| if rejected_rows.contains(&row) { "invalid".to_owned() } else { format_row(row) })
        .collect()
}

/// Generates edge-case cells, one per line.
fn generate_cells(rng: &mut Rng) -> Vec<u8> {
    let tokens = ["0", "1", "5", "9", "27", "00", "123456789", ".", ".", "-", "e", "+", " ", ":", "/", ",", "é", "NA"];
    let (token_count, count) = (rng.usize(7..=tokens.len()), choose_one(rng, &[2, 2, 2, 12]));
    bstr::join("\n", (0..count).map(|_| concat_random_tokens(rng, &tokens[..token_count], 7)))
}

/// Formats a number in full, by moving its point through a string of digits.
fn format_reference(sign: &str, whole: &str, fraction: &str, exponent: isize) -> String {
    let zeros = "0".repeat(exponent.unsigned_abs());
    let digits = format!("{zeros}{whole}{fraction}{zeros}");
    let (whole, fraction) = digits.split_at((zeros.len() + whole.len()).strict_add_signed(exponent));
    match format!("{:0>1}.{}", whole.trim_start_matches('0'), fraction.trim_end_matches('0')).trim_end_matches('.') {
        "0" => "0".to_owned(),
        number => format!("{}{number}", sign.trim_matches('+')),
    }
}

#[test]
fn any_cell_is_the_number_that_a_grammar_reads() {
    let grammar = |point, mark| {
        let whole = format!("[0-9]*|[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+");
        Regex::new(&format!("^([-+]?)({whole})((?:[{point}][0-9]*)?)((?:[eE][-+]?[0-9]+)?)$")).unwrap()
    };
    let grammars = [(b'.', grammar('.', ',')), (b'.', grammar('.', ',')), (b',', grammar(',', '.'))];
    check_property(3000, generate_cells, |rng, text| {
        let (point, grammar) = rng.choice(&grammars).unwrap();
        let parse_reference = |cell: &[u8]| {
            let cell = cell.trim_ascii().to_str().ok()?;
            if ["", "-", "na", "n/a", "#n/a", "\\n", "null", "nan"].contains(&&*cell.to_ascii_lowercase()) {
                return Some("missing".to_owned());
            }
            let [sign, whole, fraction, exponent] = grammar.captures(cell)?.extract().1;
            let mark_count = whole.matches([',', '.']).count();
            if mark_count == 1 && !cell.contains(char::from(*point)) {
                return None;
            }
            let fraction = fraction.get(1..).unwrap_or_default();
            let whole = &whole.replace([',', '.'], "");
            let exponent: isize = exponent.get(1..).unwrap_or("0").parse().ok()?;
            ((1..=1100).contains(&(whole.len() + fraction.len())) && exponent.unsigned_abs() <= 1100)
                .then(|| format_reference(sign, whole, fraction, exponent))
        };
        let cells: Vec<&[u8]> = text.split_str("\n").collect();
        let expected: Vec<String> =
            cells.iter().map(|cell| parse_reference(cell).unwrap_or("invalid".to_owned())).collect();
        assert_eq!(format_cells(&cells, *point, rng.usize(..cells.len())), expected);
    });
}

#[test]
fn long_decimals_keep_their_digits_wherever_the_sign_and_point_fall() {
    let mut rng = Rng::with_seed(1);
    let (mut cells, mut expected) = (Vec::new(), Vec::new());
    let random = (1..28).map(|len| (0..len).map(|_| rng.digit(10)).collect());
    let edges = [i64::MAX as u64, 1 << 63, u64::MAX, 9_223_372_035_999_999_999].map(|edge| format!("000{edge}"));
    for digits in random.chain(edges) {
        for (sign, point_index) in
            ["", "-"].into_iter().flat_map(|sign| (0..=digits.len()).map(move |point_index| (sign, point_index)))
        {
            let (whole, fraction) = digits.split_at(point_index);
            cells.extend([
                format!("{sign}{whole}.{fraction}"),
                format!("{sign}{digits}"),
                format!(".{whole}.{fraction}"),
            ]);
            expected.extend([
                format_reference(sign, whole, fraction, 0),
                format_reference(sign, &digits, "", 0),
                "invalid".into(),
            ]);
        }
    }
    assert_eq!(format_cells(&cells, b'.', 0), expected);
}

#[test]
fn decimal_comma_replaces_the_point() {
    let cells = ["100000000", "1,5", "-1234567,125", "1.5", "n/a", "inf"];
    assert_eq!(format_cells(&cells, b',', 0), ["100000000", "1.5", "-1234567.125", "invalid", "missing", "invalid"]);
}

#[test]
fn rounding_is_half_away_from_zero_and_never_to_minus_zero() {
    let cases = [
        (25, 2, 1, "0.3"),
        (-25, 2, 1, "-0.3"),
        (-4, 2, 1, "0.0"),
        (1005, 3, 2, "1.01"),
        (995, 1, 0, "100"),
        (3, 0, 2, "3.00"),
    ];
    for (units, scale, decimals, expected) in cases {
        assert_eq!(format!("{:.decimals$}", Decimal::new(units, scale)), expected);
    }
}

#[test]
fn quotients_are_exact_or_the_nearest_float() {
    let divide = |units, scale, divisor| Decimal::new(units, scale).divide(divisor).into_decimal().to_string();
    assert_eq!(divide(18_014_398_509_481_987, 0, 2), "9007199254740993.5");
    assert_eq!(divide(-21, 1, 1750), "-0.0012");
    assert_eq!(divide(1, 0, 3), (1.0_f64 / 3.0).to_string());
    assert_eq!(divide(10_i128.pow(30), 29, 7), (10.0_f64 / 7.0).to_string());
}

#[test]
fn digit_grouping_is_read_only_where_unambiguous() {
    use NumberError::{Invalid, OutOfRange, UnexpectedComma, UnexpectedPeriod};
    let cases = [
        ("1,234.5", false, false, Ok("1234.5")),
        ("-1,234,567", false, false, Ok("-1234567")),
        ("1,234", false, false, Err(UnexpectedComma)),
        ("1,234", false, true, Ok("1234")),
        ("1,234", true, true, Ok("1.234")),
        ("0,234", false, true, Err(UnexpectedComma)),
        ("12,5", false, true, Err(UnexpectedComma)),
        ("2.547,35", false, false, Err(UnexpectedComma)),
        ("-2.547,35", true, false, Ok("-2547.35")),
        ("1.234", true, false, Err(UnexpectedPeriod)),
        ("1.234", true, true, Ok("1234")),
        ("1234,567.5", false, true, Err(Invalid)),
        ("1,23,4", false, true, Err(Invalid)),
        ("1e1101", false, false, Err(OutOfRange)),
        ("inf", false, false, Err(Invalid)),
    ];
    for (cell, decimal_comma, thousands, expected) in cases {
        let syntax = NumberSyntax { decimal_comma, thousands };
        let actual = Decimal::parse(cell.as_bytes(), syntax).ok_or_else(|| syntax.diagnose(cell.as_bytes()));
        assert_eq!(actual.map(|number| number.to_string()), expected.map(String::from), "{cell} {syntax:?}");
    }
}

#[test]
fn database_and_spreadsheet_nulls_are_missing() {
    assert_eq!(
        format_cells(&["1", "#N/A", "\\N", " null ", "N"], b'.', 0),
        ["1", "missing", "missing", "missing", "invalid"]
    );
}
