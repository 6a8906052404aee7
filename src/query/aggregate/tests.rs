//! Aggregates against big-integer arithmetic, in memory and spilled.

use std::collections::{BTreeMap, HashSet};

use dashu_int::IBig;
use dashu_int::ops::Abs;
use fastrand::Rng;

use super::{AggregateSink, Aggregates, TableOptions};
use crate::fields::{Field, Options};
use crate::output::Style;
use crate::{Engine, Input};

/// The scale at which the reference computes, so small that every printed result is a whole number of units.
const SCALE: usize = 200;

fn parse_units(text: &str) -> IBig {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    format!("{whole}{fraction:0<SCALE$}").parse().unwrap()
}

/// A number whose size and decimals depend on `width_class`: they fit 64 bits, or 128, or neither.
fn generate_number(rng: &mut Rng, width_class: usize) -> String {
    let (max_whole_len, max_fraction_len) = [(3, 0), (6, 4), (19, 0), (3, 17), (20, 22), (45, 45)][width_class];
    let (whole_len, fraction_len) = (rng.usize(1..=max_whole_len), rng.usize(..=max_fraction_len));
    let digits: String = (0..whole_len + fraction_len).map(|_| rng.digit(10)).collect();
    let (whole, fraction) = digits.split_at(whole_len);
    format!("{}{whole}{}{fraction}", if rng.u8(..4) == 0 { "-" } else { "" }, if fraction_len > 0 { "." } else { "" })
}

/// Returns the rows of `stats -g 1 -f 2 -a LIST`, without the header.
fn run_stats(engine: &Engine, list: &str, text: &str, decimals: Option<u16>) -> Vec<Vec<String>> {
    let aggregates = Aggregates::parse(list, &Field::list("2").unwrap()).unwrap();
    let query = AggregateSink::build_query(Field::list("1").unwrap(), aggregates, Options::default()).unwrap();
    let (table, _) = engine.run(&query, &Input::bytes("in", text.to_owned())).unwrap();
    let mut out = Vec::new();
    table.write(&TableOptions { decimals, ..TableOptions::default() }, Style::default(), &mut out).unwrap();
    String::from_utf8(out).unwrap().lines().skip(1).map(|row| row.split('\t').map(str::to_owned).collect()).collect()
}

/// Asserts that `actual` is `dividend / divisor`, to within the precision of a float.
#[track_caller]
fn assert_close(actual: IBig, dividend: &IBig, divisor: IBig) {
    assert!((actual * divisor - dividend).abs() << 50 <= dividend.abs());
}

fn check_aggregates(engine: &Engine, seed: u64, group_count: usize, row_count: usize) {
    let mut rng = Rng::with_seed(seed);
    let width_classes = [seed as usize % 6, rng.usize(..6)];
    let (mut text, mut groups) = (String::new(), BTreeMap::<String, Vec<String>>::new());
    for _ in 0..row_count {
        let (key, width_class) =
            (format!("k{}", rng.usize(..group_count)), width_classes[usize::from(rng.u8(..20) == 0)]);
        let cell =
            if seed % 2 == 1 && rng.u8(..9) == 0 { "NA".to_owned() } else { generate_number(&mut rng, width_class) };
        text += &format!("{key} {cell}\n");
        groups.entry(key).or_default().push(cell);
    }
    let rows = run_stats(engine, "count,distinct,sum,min,max,p30,mean,var,stddev", &text, None);
    assert!(rows.iter().map(|row| &row[0]).eq(groups.keys()));
    for (row, cells) in rows.iter().zip(groups.values()) {
        let mut numbers: Vec<_> = cells.iter().filter(|cell| *cell != "NA").map(|cell| parse_units(cell)).collect();
        numbers.sort();
        let count = numbers.len();
        assert_eq!(row[1..3], [count, cells.iter().collect::<HashSet<_>>().len()].map(|count| count.to_string()));
        let results: Vec<_> = row[3..].iter().filter(|cell| !cell.is_empty()).map(|cell| parse_units(cell)).collect();
        assert_eq!(results.len(), [0, 5, 7][count.min(2)], "seed {seed}: {row:?}");
        let [sum, min, max, p30, mean, spread @ ..] = &results[..] else { continue };
        let (rank, weight) = (30 * (count - 1) / 100, 30 * (count - 1) % 100);
        let expected_p30 = (&numbers[rank] * (100 - weight) + &numbers[(rank + 1).min(count - 1)] * weight) / 100;
        let expected = [&numbers.iter().sum(), &numbers[0], &numbers[count - 1], &expected_p30];
        assert_eq!([sum, min, max, p30], expected, "seed {seed}: {row:?}");
        assert!((min..=max).contains(&mean));
        assert_close(mean.clone(), sum, count.into());
        if let [variance, deviation] = spread {
            let squared_deviations: IBig = numbers.iter().map(|number| (number * count - sum).pow(2)).sum();
            let divisor = IBig::from(count * count * (count - 1));
            assert_close(variance * IBig::from(10).pow(SCALE), &squared_deviations, divisor.clone());
            assert_close(deviation.pow(2), &squared_deviations, divisor);
        }
    }
}

#[test]
fn aggregates_match_big_integer_arithmetic_for_numbers_of_any_width() {
    let engine = Engine::builder().workers(3).grain(64).build().unwrap();
    (0..24).for_each(|seed| check_aggregates(&engine, seed, 1 + seed as usize * 3, 300));
}

#[test]
fn aggregates_survive_overflow_and_spilling() {
    let engine = Engine::builder().workers(2).memory(1).build().unwrap();
    [1, 4].into_iter().for_each(|seed| check_aggregates(&engine, seed, 1500, 4000));
}

#[test]
fn limits_of_the_integer_types_are_ordinary_numbers() {
    for limit in [i64::MIN.into(), i64::MAX.into(), i128::MIN, i128::MAX] {
        let rows = run_stats(Engine::global(), "min,max,median,sum", &format!("k {limit}\n").repeat(2), None);
        let expected = [limit.into(), limit.into(), limit.into(), IBig::from(limit) * 2].map(|n: IBig| n.to_string());
        assert_eq!(rows[0][1..], expected);
    }
}

#[test]
fn rounding_applies_to_the_exact_value() {
    // The standard deviation is exactly 0.125, and the variance 0.015625.
    let rows = run_stats(Engine::global(), "mean,var,stddev", "k 0.88\nk 1.005\nk 1.13\n", Some(2));
    assert_eq!(rows, [["k", "1.01", "0.02", "0.13"]]);
}

#[test]
fn standard_deviation_is_exact_or_the_nearest_float() {
    let text = "a 0\na 1000000000000000000000000000001\na 2000000000000000000000000000002\nb 0\nb 2\n";
    let rows = run_stats(Engine::global(), "stddev", text, None);
    assert_eq!(rows, [["a", "1000000000000000000000000000001"], ["b", &2_f64.sqrt().to_string()]]);
}

#[test]
fn percentile_is_rejected_however_little_it_is_out_of_range() {
    for (name, is_valid) in [("p0", true), ("p100.0", true), ("p100.00000000000000000001", false), ("p-1e-400", false)]
    {
        assert_eq!(Aggregates::parse(name, &Field::list("1").unwrap()).is_ok(), is_valid, "{name}");
    }
}
