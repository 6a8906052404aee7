//! Ordinary rayon programs over very cheap items, each beside its forseti version.

use std::collections::HashMap;
use std::hint::black_box;

use rayon::prelude::*;

use crate::timing::{measure_candidates, print_header, print_row};

/// Data sizes in bytes: one that fits in the caches, and one that does not.
const SIZES: [(&str, usize); 2] = [("1 MB", 1 << 20), ("64 MB", 64 << 20)];

struct Comparison<'a> {
    size_name: &'a str,
    is_selected: &'a dyn Fn(&str) -> bool,
}

impl Comparison<'_> {
    /// Checks that both functions have the same result and the same effect on the data, and prints their times.
    fn run<D: Clone + PartialEq, T: PartialEq>(
        &self,
        name: &str,
        create_data: impl Fn() -> D,
        with_forseti: impl Fn(&mut D) -> T,
        with_rayon: impl Fn(&mut D) -> T,
    ) {
        let name = format!("{name}, {}", self.size_name);
        if !(self.is_selected)(&name) {
            return;
        }
        let mut data = create_data();
        let mut copy = data.clone();
        assert!(with_forseti(&mut data) == with_rayon(&mut copy) && data == copy, "{name}: the results differ");
        drop(copy);
        let seconds =
            measure_candidates(2, |index| if index == 0 { with_forseti(&mut data) } else { with_rayon(&mut data) });
        print_row(&name, [seconds[0] * 1e6, seconds[1] * 1e6, seconds[0] / seconds[1]]);
    }
}

pub fn run_suite(is_selected: &dyn Fn(&str) -> bool) {
    print_header("cheap", &["forseti (us)", "rayon (us)", "forseti / rayon"]);
    for (size_name, size) in SIZES {
        let comparison = Comparison { size_name, is_selected };
        compare_loops(&comparison, size);
        compare_collections(&comparison, size);
    }
}

fn generate_values<T>(size: usize, generate: impl Fn(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..size / size_of::<T>()).map(|_| generate(&mut rng)).collect()
}

fn compare_loops(comparison: &Comparison<'_>, size: usize) {
    let generate_bytes = || generate_values(size, |rng| rng.u8(..));
    let generate_floats = || generate_values(size, |rng| 1.0 + rng.f32());
    let (increment, scale, width) = black_box((3_u8, 1.5_f32, 1024));
    comparison.run(
        "for_each bytes",
        generate_bytes,
        |bytes| forseti::for_each(bytes, |byte| *byte = byte.wrapping_add(increment)),
        |bytes| bytes.par_iter_mut().for_each(|byte| *byte = byte.wrapping_add(increment)),
    );
    comparison.run(
        "map bytes",
        generate_bytes,
        |bytes| forseti::map(&*bytes, u8::to_ascii_uppercase),
        |bytes| bytes.par_iter().map(u8::to_ascii_uppercase).collect(),
    );
    comparison.run(
        "sqrt f32",
        generate_floats,
        |values| forseti::for_each(values, |value| *value = value.sqrt()),
        |values| values.par_iter_mut().for_each(|value| *value = value.sqrt()),
    );
    comparison.run(
        "sqrt f64",
        || generate_values(size, |rng| 1.0 + rng.f64()),
        |values| forseti::for_each(values, |value| *value = value.sqrt()),
        |values| values.par_iter_mut().for_each(|value| *value = value.sqrt()),
    );
    comparison.run(
        "zip",
        || (generate_floats(), generate_floats()),
        |(xs, ys)| forseti::for_each((&*xs, ys), |(x, y)| *y += scale * x),
        |(xs, ys)| xs.par_iter().zip(ys).for_each(|(x, y)| *y += scale * x),
    );
    comparison.run(
        "sum",
        || generate_values(size, |rng| rng.u32(..)),
        |values| forseti::fold(&*values, || 0, |sum, value| sum + u64::from(*value), |a, b| a + b),
        |values| values.par_iter().map(|value| u64::from(*value)).sum(),
    );
    let draw_row = |(y, row): (usize, &mut [u8])| row.iter_mut().for_each(|pixel| *pixel ^= y as u8);
    comparison.run(
        "image rows",
        generate_bytes,
        |pixels| forseti::for_each(forseti::enumerate(forseti::chunks_mut(pixels, width)), draw_row),
        |pixels| pixels.par_chunks_mut(width).enumerate().for_each(draw_row),
    );
}

fn compare_collections(comparison: &Comparison<'_>, size: usize) {
    let generate_numbers = || generate_values(size, |rng| rng.u64(..1 << 32));
    let keep_odd = |number: &u64| (number % 2 == 1).then_some(*number);
    comparison.run(
        "filter",
        generate_numbers,
        |numbers| forseti::filter_map(&*numbers, keep_odd),
        |numbers| numbers.par_iter().filter_map(keep_odd).collect(),
    );
    let target_index = size / 8 / 3;
    comparison.run(
        "find",
        generate_numbers,
        |numbers| forseti::find_map(&*numbers, |number| (*number == numbers[target_index]).then_some(*number)),
        |numbers| numbers.par_iter().find_map_first(|number| (*number == numbers[target_index]).then_some(*number)),
    );
    comparison.run(
        "nested",
        || generate_values(size / 8, |rng| [rng.u64(..1 << 32); 20]),
        |rows| forseti::map(&*rows, |row| forseti::fold(row, || 0, |sum, n| sum + n, |a, b| a + b)),
        |rows| rows.par_iter().map(|row| row.par_iter().sum::<u64>()).collect(),
    );

    type Groups = HashMap<u64, Vec<u64>>;
    let add_to_group = |mut groups: Groups, number: &u64| {
        groups.entry(number % 1000).or_default().push(*number);
        groups
    };
    let merge_groups = |mut left: Groups, right: Groups| {
        right.into_iter().for_each(|(key, numbers)| left.entry(key).or_default().extend(numbers));
        left
    };
    comparison.run(
        "group-by",
        generate_numbers,
        |numbers| forseti::fold(&*numbers, Groups::new, add_to_group, merge_groups),
        |numbers| numbers.par_iter().fold(Groups::new, add_to_group).reduce(Groups::new, merge_groups),
    );

    let count_value = |mut counts: Vec<u32>, number: &u64| {
        counts[usize::from(*number as u16)] += 1;
        counts
    };
    let add_counts = |mut left: Vec<u32>, right: Vec<u32>| {
        left.iter_mut().zip(right).for_each(|(total, count)| *total += count);
        left
    };
    let create_counts = || vec![0; 1 << 16];
    comparison.run(
        "histogram",
        generate_numbers,
        |numbers| forseti::fold(&*numbers, create_counts, count_value, add_counts),
        |numbers| numbers.par_iter().fold(create_counts, count_value).reduce(create_counts, add_counts),
    );

    // rayon's bridge does not keep the order, so the results are combined commutatively.
    let hash = |number: &u64| (0..100).fold(*number, |x, step| (x ^ x >> 29 ^ step).wrapping_mul(0x2c1b_3c6d));
    comparison.run(
        "iterator",
        || generate_values(size / 16, |rng| rng.u64(..)),
        |numbers| {
            let mut checksum = 0;
            forseti::map_iter(numbers.iter(), hash, |result| checksum ^= result);
            checksum
        },
        |numbers| numbers.iter().par_bridge().map(hash).reduce(|| 0, |a, b| a ^ b),
    );
}
