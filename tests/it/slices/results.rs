//! What each call returns, compared with the standard iterators.

use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use forseti::{CancelToken, ErrorKind};

use super::fixtures::{build_engine, concat_vectors, list_engines, push_item};

#[test]
fn every_policy_visits_every_index_exactly_once() {
    for engine in list_engines() {
        for len in [0, 1, 2, 7, 3000] {
            let mut visit_counts = vec![0; len];
            engine.for_each(&mut visit_counts, |count| *count += 1);
            assert_eq!(visit_counts, vec![1; len], "{engine:?}");
            assert!(engine.map(0..len, |n| n * 3).into_iter().eq((0..len).map(|n| n * 3)), "{engine:?}");
        }
    }
}

#[test]
fn folds_merge_in_input_order() {
    for engine in list_engines() {
        for len in [0, 1, 10, 3000] {
            let expected = Vec::from_iter(0..len);
            assert_eq!(engine.fold(0..len, Vec::new, push_item, concat_vectors), expected, "{engine:?}");
            let try_push = |items, item| Ok::<_, ()>(push_item(items, item));
            assert_eq!(engine.try_fold(0..len, Vec::new, try_push, concat_vectors).unwrap(), expected, "{engine:?}");
            let push_with_state = |_: &mut (), items, item| push_item(items, item);
            let actual = engine.fold_with(0..len, || (), Vec::new, push_with_state, concat_vectors);
            assert_eq!(actual, expected, "{engine:?}");
        }
    }
}

#[test]
fn fold_creates_few_accumulators() {
    let init_count = AtomicUsize::new(0);
    let init = || {
        init_count.fetch_add(1, Relaxed);
        0
    };
    assert_eq!(build_engine(2).fold(0..2_000_000, init, |count, _| count + 1, |a, b| a + b), 2_000_000);
    assert!(init_count.into_inner() < 200);
}

#[test]
fn every_source_yields_its_items_in_order() {
    let words = vec!["a".to_owned(), "bb".to_owned()];
    assert_eq!(forseti::map(&words, |word| word.as_str()), ["a", "bb"]);
    assert_eq!(forseti::map(&words[1..], String::len), [2]);
    assert_eq!(forseti::map(words, |word| word + "!"), ["a!", "bb!"]);
    assert!(forseti::map(i8::MIN..=i8::MAX, |n| n).into_iter().eq(i8::MIN..=i8::MAX));
    assert_eq!(forseti::map(u64::MAX - 1..=u64::MAX, |n| n), [u64::MAX - 1, u64::MAX]);
    assert_eq!(forseti::map(std::ops::Range { start: 5, end: 2 }, |n| n), [0; 0]);
    assert_eq!(forseti::map(vec![(); 3], |()| 1), [1, 1, 1]);
}

#[test]
fn tuple_zips_its_sources_up_to_the_shortest() {
    let (inputs, mut outputs) = (Vec::from_iter(0..50_000), vec![0; 50_002]);
    let source = (&inputs, &mut outputs, forseti::enumerate(7..u64::MAX));
    forseti::for_each(source, |(input, output, (index, n))| *output = input + index as u64 + n);
    assert!(outputs.into_iter().eq((0..50_000).map(|n| 3 * n + 7).chain([0, 0])));
}

#[test]
fn chunks_match_those_of_a_slice() {
    for (len, chunk_len) in [(0, 3), (1, 3), (9, 3), (1000, 7), (5, usize::MAX)] {
        let mut items = Vec::from_iter(0..len);
        assert!(
            forseti::map(forseti::chunks(&items, chunk_len), |chunk| chunk).into_iter().eq(items.chunks(chunk_len))
        );
        forseti::for_each(forseti::enumerate(forseti::chunks_mut(&mut items, chunk_len)), |(i, chunk)| chunk.fill(i));
        assert!(items.into_iter().eq((0..len).map(|index| index / chunk_len)));
    }
}

#[test]
#[should_panic = "chunk_len must be at least 1"]
fn chunks_rejects_length_zero() {
    let _ = forseti::chunks(&[1], 0);
}

#[test]
fn filter_map_and_flat_map_keep_input_order() {
    let (keep_odd, repeat) = (|n: usize| (n % 2 == 1).then_some(n), |n: usize| vec![n; n % 3]);
    for engine in list_engines() {
        assert!(engine.filter_map(0..3000, keep_odd).into_iter().eq((0..3000).filter_map(keep_odd)), "{engine:?}");
        assert!(engine.flat_map(0..3000, repeat).into_iter().eq((0..3000).flat_map(repeat)), "{engine:?}");
    }
}

#[test]
fn find_map_returns_the_lowest_match_and_stops_near_it() {
    for engine in list_engines() {
        for target in [0, 31, 32, 2500] {
            let max_index = AtomicUsize::new(0);
            let check = |n| {
                max_index.fetch_max(n, Relaxed);
                (n >= target).then_some(n)
            };
            assert_eq!(engine.find_map(0..usize::MAX, check), Some(target), "{engine:?}");
            assert!(max_index.into_inner() <= 5 * target + 100, "{engine:?}");
        }
        assert_eq!(engine.find_map(0..1000, |n| (n == 999).then_some(n)), Some(999), "{engine:?}");
        assert_eq!(engine.find_map(0..1000, |_| None::<()>), None, "{engine:?}");
    }
}

#[test]
fn try_calls_return_the_error_of_the_lowest_index() {
    for engine in list_engines() {
        let check = |n: usize| if n % 700 == 699 { Err(n) } else { Ok(n) };
        assert_eq!(engine.try_map(0..3000, check), Err(699), "{engine:?}");
        assert_eq!(engine.try_map_with(0..3000, || (), |(), n| check(n)), Err(699), "{engine:?}");
        assert_eq!(engine.try_for_each(0..3000, |n| check(n).map(drop)), Err(699), "{engine:?}");
        assert_eq!(engine.try_fold(0..3000, || 0, |sum, n| Ok(sum + check(n)?), |a, b| a + b), Err(699), "{engine:?}");
    }
}

#[test]
fn error_stops_a_range_whose_results_would_not_fit_in_memory() {
    let check = |n: u64| if n >= 1000 { Err(n) } else { Ok(n) };
    assert_eq!(forseti::try_for_each(0..1 << 50, |n| check(n).map(drop)), Err(1000));
    assert_eq!(forseti::try_map(0..10_000_000_000, check), Err(1000));
    assert_eq!(forseti::try_map(0..u64::MAX, check), Err(1000));
}

#[test]
fn cancelled_token_stops_a_call() {
    let token = CancelToken::new();
    let result = forseti::try_for_each(0..u64::MAX, |n| {
        if n == 5000 {
            token.cancel();
        }
        token.check()
    });
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn fold_ordered_returns_the_same_bits_under_every_schedule() {
    let mut rng = fastrand::Rng::with_seed(3);
    let numbers: Vec<f64> = (0..5000).map(|_| (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-9..9))).collect();
    let expected: f64 = numbers.chunks(5).map(|block| block.iter().sum::<f64>()).sum();
    for engine in list_engines() {
        let sum = engine.fold_ordered(numbers.clone(), || 0.0, |sum, x| sum + x, |a, b| a + b);
        assert_eq!(sum.to_bits(), expected.to_bits(), "{engine:?}");
    }
}

#[test]
fn state_is_created_at_most_once_per_worker_and_stays_on_its_thread() {
    struct ThreadBoundState(Rc<std::thread::ThreadId>);

    impl Drop for ThreadBoundState {
        fn drop(&mut self) {
            assert_eq!(*self.0, std::thread::current().id());
        }
    }

    for engine in list_engines() {
        let state_count = AtomicUsize::new(0);
        let create_state = || {
            state_count.fetch_add(1, Relaxed);
            ThreadBoundState(Rc::new(std::thread::current().id()))
        };
        let is_on_own_thread =
            engine.map_with(0..3000, create_state, |state, _| *state.0 == std::thread::current().id());
        assert_eq!(is_on_own_thread, [true; 3000], "{engine:?}");
        assert!((1..=engine.get_worker_count()).contains(&state_count.into_inner()), "{engine:?}");
    }
}
