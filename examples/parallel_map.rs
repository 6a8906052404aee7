//! A parallel map and fold over items of very uneven cost, with nothing to tune.

/// How many steps the Collatz sequence takes from `n` to 1.
fn steps(mut n: u64) -> u32 {
    let mut steps = 0;
    while n > 1 {
        n = if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 };
        steps += 1;
    }
    steps
}

fn main() {
    let first = forseti::map(1..=10, steps);
    println!("1 to 10 take {first:?} steps");

    let (most, start) = forseti::fold(1..1_000_000, || (0, 0), |best, n| best.max((steps(n), n)), Ord::max);
    println!("below a million, {start} takes the most: {most}");
}
