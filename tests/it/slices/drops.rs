//! Every item and every result is dropped exactly once, however a call ends.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Barrier;
use std::sync::atomic::Ordering::Relaxed;

use forseti::Engine;
use forseti::schedule::policy;

use super::fixtures::{
    DropCounter, build_engine, concat_vectors, create_counters, list_engines, load_counters, push_item,
};

/// The box makes a leak or a double drop visible to AddressSanitizer too.
type CountedValue<'a> = Box<DropCounter<'a>>;
type MapFn<'a, 'f> = &'f (dyn Fn(CountedValue<'a>) -> Result<CountedValue<'a>, usize> + Sync);
/// A call that passes the items through the function, and returns the index of the item that failed.
type FallibleCall = for<'a> fn(&Engine, Vec<CountedValue<'a>>, MapFn<'a, '_>) -> Option<usize>;

const CALLS: [(&str, FallibleCall); 8] = [
    ("try_map", |engine, items, map| engine.try_map(items, map).err()),
    ("try_fold", |engine, items, map| {
        engine.try_fold(items, Vec::new, |results, item| Ok(push_item(results, map(item)?)), concat_vectors).err()
    }),
    ("zip", |engine, items, map| {
        let shorter = vec![String::from("x"); items.len() - 1];
        engine.try_map((forseti::enumerate(items), shorter), |((_, item), _)| map(item)).err()
    }),
    ("find_map", |engine, items, map| engine.find_map(items, |item| map(item).err())),
    ("filter_map", |engine, items, map| engine.filter_map(items, |item| map(item).err()).pop()),
    ("fold_ordered", |engine, items, map| {
        engine.fold_ordered(items, || None, |error, item| error.or(map(item).err()), Option::or)
    }),
    ("map_stream", |engine, items, map| engine.map_stream(items, map, |result| result.map(drop)).err()),
    ("try_map_iter", |engine, items, map| engine.try_map_iter(items, map, |result| result.map(drop)).err()),
];

/// Runs `call` on `len` items, of which the one at `failing_index` panics or returns an error.
fn assert_drops_once(
    engine: &Engine,
    (name, call): (&str, FallibleCall),
    len: usize,
    failing_index: usize,
    panics: bool,
) {
    let [item_drops, results_created, result_drops] = [len; 3].map(create_counters);
    let items = (0..len).map(|index| Box::new(DropCounter(index, &item_drops))).collect();
    let map = |item: CountedValue<'_>| match item.0 {
        index if index == failing_index && panics => resume_unwind(Box::new(index)),
        index if index == failing_index => Err(index),
        index => {
            results_created[index].fetch_add(1, Relaxed);
            Ok(Box::new(DropCounter(index, &result_drops)))
        }
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| call(engine, items, &map)));
    assert_eq!(outcome.is_err(), panics, "{name} {engine:?}");
    let reported_index = outcome.unwrap_or_else(|payload| payload.downcast_ref().copied());
    assert_eq!(reported_index, Some(failing_index), "{name} {engine:?}");
    assert!(load_counters(&item_drops) == vec![1; len], "{name} {engine:?}");
    assert!(load_counters(&result_drops) == load_counters(&results_created), "{name} {engine:?}");
}

#[test]
fn panic_or_error_drops_each_value_once_and_leaves_the_engine_usable() {
    let mut rng = fastrand::Rng::with_seed(1);
    for engine in list_engines() {
        for call in CALLS {
            assert_drops_once(&engine, call, 300, rng.usize(..299), rng.bool());
        }
        assert_eq!(engine.map(0..3, |n| n), [0, 1, 2]);
    }
}

#[test]
fn panic_or_error_in_a_long_call_drops_each_value_once() {
    for (call, panics) in CALLS.into_iter().zip([true, false].into_iter().cycle()) {
        assert_drops_once(&build_engine(2), call, 40_000, 33_333, panics);
    }
}

#[test]
fn panic_or_error_in_a_nested_call_drops_each_value_once() {
    let engine = build_engine(2);
    engine.for_each(0..200, |round: usize| {
        // A nested call that closely follows another starts as a serial loop.
        engine.for_each(0..1, |_| ());
        assert_drops_once(&engine, CALLS[round % 5], 12, round % 11, round % 2 == 1);
    });
}

#[test]
fn panic_in_merge_drops_each_accumulator_once() {
    let (engine, barrier, drops) = (build_engine(2), Barrier::new(2), create_counters(2));
    let push_counter = |counters, index| {
        barrier.wait();
        push_item(counters, DropCounter(index, &drops))
    };
    let fold = || engine.fold(0..2, Vec::new, push_counter, |_, _| resume_unwind(Box::new(())));
    assert!(catch_unwind(AssertUnwindSafe(fold)).is_err());
    assert_eq!(load_counters(&drops), [1, 1]);
}

#[test]
fn destructor_that_panics_after_an_error_leaks_nothing() {
    struct PanicOnDrop<'a> {
        counter: DropCounter<'a>,
        panics: bool,
    }

    impl Drop for PanicOnDrop<'_> {
        fn drop(&mut self) {
            if self.panics {
                resume_unwind(Box::new(()))
            }
        }
    }

    // Each worker fails on its second item, which leaves two gaps in the items and in the results.
    let engine = Engine::builder().workers(2).policy(policy::parse("static").unwrap()).build().unwrap();
    for (panicking_item, panicking_result) in [(5, 99), (99, 0)] {
        let ([item_drops, results_created, result_drops], barrier) = ([40; 3].map(create_counters), Barrier::new(2));
        let create_item =
            |index| PanicOnDrop { counter: DropCounter(index, &item_drops), panics: index == panicking_item };
        let map = |item: PanicOnDrop<'_>| {
            let index = item.counter.0;
            let fails = index == 1 || index == 21;
            if fails {
                barrier.wait();
            }
            results_created[index].fetch_add(1, Relaxed);
            let result = PanicOnDrop { counter: DropCounter(index, &result_drops), panics: index == panicking_result };
            if fails { Err(result) } else { Ok(result) }
        };
        let items: Vec<_> = (0..40).map(create_item).collect();
        assert!(catch_unwind(AssertUnwindSafe(|| engine.try_map(items, map))).is_err());
        assert_eq!(load_counters(&item_drops), [1; 40]);
        assert_eq!(load_counters(&result_drops), load_counters(&results_created));
    }
}
