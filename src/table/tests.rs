//! Tables and sorts against the standard library's collections, in memory and spilled.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::*;
use crate::scan::Span;

fn create_budget(memory: usize) -> Budget {
    Budget { memory, ..Budget::default() }
}

/// Keys of every length around the inline limit and the sort's digits, which share prefixes and end in zeros.
fn generate_keys(seed: u64, count: usize) -> Vec<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut generate_key = || {
        let mut key = vec![*rng.choice(b"\0k\xff").unwrap(); rng.usize(..50)];
        key.extend((0..rng.usize(..8)).map(|_| rng.choice(b"\0\x01a\xff").unwrap()));
        key
    };
    (0..count).map(|_| generate_key()).collect()
}

fn create_tables<V: Value>(worker_count: usize, memory: usize, is_shared: bool) -> Vec<Table<V>> {
    let shared = SharedTable::new(create_budget(memory), worker_count);
    (0..worker_count)
        .map(|_| if is_shared { shared.create_table() } else { Table::new(create_budget(memory)) })
        .collect()
}

/// Distributes `keys` among `tables`, calls `update` with each key's index and value, and merges the tables.
fn aggregate<V: Value>(mut tables: Vec<Table<V>>, keys: &[Vec<u8>], update: impl Fn(usize, &mut V)) -> Merged<V> {
    const BATCH_LEN: usize = 700;
    for (index, chunk) in keys.chunks(BATCH_LEN).enumerate() {
        let mut batch = Keys::default();
        chunk.iter().for_each(|key| batch.push(key));
        let table_index = index % tables.len();
        let update_row = |row, value: &mut V| update(index * BATCH_LEN + row, value);
        tables[table_index].update(batch.text(), batch.spans(), update_row).unwrap();
    }
    Table::merge(tables).unwrap()
}

/// Few keys repeated often, so that the cache of keys is used; then many, so that it is bypassed and the table flushed.
#[test]
fn counts_are_exact_when_the_key_distribution_changes() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut keys = Vec::new();
    for (seed, distinct_count) in [(1, 300), (2, 40_000), (3, 900)] {
        let mut distinct = generate_keys(seed, distinct_count);
        distinct.iter_mut().for_each(|key| _ = key.drain(..key.len().saturating_sub(33)));
        keys.extend((0..100_000).map(|_| rng.choice(&distinct).unwrap().clone()));
    }
    let mut expected = BTreeMap::new();
    keys.iter().for_each(|key| *expected.entry(key.clone()).or_insert(0) += 1);
    for (worker_count, memory) in [(1, usize::MAX), (1, 1 << 20), (5, 1 << 20)] {
        let table = aggregate(create_tables(worker_count, memory, true), &keys, |_, count: &mut u64| *count += 1);
        assert!(table.to_vec().unwrap().into_iter().eq(expected.clone()), "{worker_count} {memory}");
    }
}

/// Memory usage is rounded to huge pages, so moving a few groups to the partitions may not change it.
#[test]
fn key_is_listed_once_after_a_flush_that_frees_no_memory() {
    let mut table: Counts = create_tables(1, 24 << 20, true).remove(0);
    let mut expected = BTreeMap::new();
    for start in (0..).step_by(256) {
        // A flush precedes a batch. If that batch has only the first key, it leaves no unindexed group behind.
        for numbers in [(start..start + 256).collect(), vec![0]] {
            let mut batch = Keys::default();
            for key in numbers.into_iter().map(|number: usize| format!("k{}", number % 70_000).into_bytes()) {
                batch.push(&key);
                *expected.entry(key).or_insert(0) += 1;
            }
            table.count(batch.text(), batch.spans()).unwrap();
        }
        if table.has_flushed {
            break;
        }
    }
    assert!(table.groups.get_unindexed().is_empty());
    assert!(Table::merge(vec![table]).unwrap().to_vec().unwrap().into_iter().eq(expected));
}

#[test]
fn selections_match_reference_counts_in_memory_and_spilled() {
    let keys = generate_keys(1, 30_000);
    let mut counts = BTreeMap::new();
    keys.iter().for_each(|key| *counts.entry(key.clone()).or_insert(0) += 1);
    let configs = [
        (1, usize::MAX, false),
        (3, usize::MAX, false),
        (2, 0, false),
        (3, 4 << 20, true),
        (6, usize::MAX, true),
        (2, 0, true),
    ];
    for (worker_count, memory, is_shared) in configs {
        let table = aggregate(create_tables(worker_count, memory, is_shared), &keys, |_, count| *count += 1);
        assert_eq!(table.is_spilled(), memory == 0);
        for (top, min_count, order) in
            [(None, 0, Order::Count), (None, 2, Order::Key), (Some(7), 0, Order::Count), (Some(9000), 0, Order::Key)]
        {
            let mut expected: Vec<_> = counts.clone().into_iter().filter(|row| row.1 >= min_count).collect();
            expected.sort_by_key(|row| Reverse(row.1));
            expected.truncate(top.unwrap_or(usize::MAX));
            if order == Order::Key {
                expected.sort();
            }
            let selection = Selection { top, min_count, order };
            assert!(table.select(selection).unwrap() == expected, "{worker_count} {memory} {is_shared} {selection:?}");
        }
    }
}

#[test]
fn shared_table_holds_an_uncommon_key_once() {
    let keys: Vec<_> = (0..60_000_u32).map(|number| number.to_be_bytes().to_vec()).collect();
    let mut batch = Keys::default();
    keys.iter().for_each(|key| batch.push(key));
    let shared = SharedTable::new(Budget::default(), 64);
    let mut tables: Vec<Counts> = (0..3).map(|_| shared.create_table()).collect();
    for table in &mut tables {
        table.count(batch.text(), batch.spans()).unwrap();
        assert!(table.groups.get_memory_usage() <= 2 << 20);
        assert!(table.groups.get_indexes().len() < keys.len() * 3 / 4);
    }
    assert!(Table::merge(tables).unwrap().to_vec().unwrap().into_iter().eq(keys.into_iter().map(|key| (key, 3))));
}

#[test]
fn one_spill_leaves_other_partitions_in_memory() {
    let keys: Vec<_> = (0..40_000_u32).map(|number| number.to_be_bytes().to_vec()).collect();
    let table = aggregate(create_tables::<u64>(2, 1 << 20, true), &keys, |_, count| *count += 1);
    assert!(table.is_spilled());
    assert!((1 << 19..=1 << 20).contains(&table.partitions.get_memory_usage()));
}

#[test]
fn heap_values_count_against_the_budget_and_survive_spilling() {
    let keys: Vec<Vec<u8>> = (0..150_000).map(|index| "key".repeat(index % 11).into()).collect();
    let table =
        aggregate(create_tables(2, 0, false), &keys, |index, indexes: &mut Vec<u64>| indexes.push(index as u64));
    assert!(table.is_spilled());
    let rows = table.to_vec().unwrap();
    assert_eq!(rows.len(), 11);
    for (first_index, (key, mut indexes)) in rows.into_iter().enumerate() {
        indexes.sort();
        assert_eq!(key, keys[first_index]);
        assert!(indexes.into_iter().eq((first_index as u64..150_000).step_by(11)));
    }
}

#[test]
fn counts_of_any_size_sort_in_descending_order() {
    let counts: Vec<u64> = (0..64).flat_map(|bit| [(1 << bit) - 1, (1 << bit) + 2]).chain(238..242).collect();
    let keys: Vec<_> = counts.iter().map(|count| count.to_le_bytes().to_vec()).collect();
    let table = aggregate(create_tables(1, usize::MAX, false), &keys, |index, count| *count = counts[index]);
    assert!(table.select(Selection::default()).unwrap().is_sorted_by(|a, b| a.1 > b.1));
}

#[test]
fn merging_no_tables_gives_no_rows() {
    assert_eq!(Counts::merge(Vec::new()).unwrap().select(Selection::default()).unwrap(), []);
}

#[test]
fn spill_error_names_the_directory_and_the_setting() {
    let mut table = Counts::new(Budget { memory: 0, temp_dir: "no/such/directory".into() });
    let text: Vec<u8> = (0..50_000_u32).flat_map(u32::to_le_bytes).collect();
    let spans: Vec<_> = (0..50_000).map(|index| Span::new(4 * index, 4 * index + 4)).collect();
    let error = table.count(&text, &spans).unwrap_err();
    assert!(error.to_string().starts_with("no/such/directory: cannot spill"), "{error}");
    assert!(error.hint().unwrap().contains("temp_dir"));
}

/// Sorts `keys`, each with its reverse as the payload, and checks the result against the standard sort.
fn assert_sorts(mut keys: Vec<Vec<u8>>, sorter_count: usize, memory: usize, limit: Option<usize>) {
    let reverse = |key: &[u8]| key.iter().rev().copied().collect::<Vec<_>>();
    let mut sorters: Vec<_> = (0..sorter_count).map(|_| Sorter::new(create_budget(memory)).with_limit(limit)).collect();
    for (index, key) in keys.iter().enumerate() {
        sorters[index % sorter_count].push(key, &reverse(key)).unwrap();
    }
    let mut actual = Vec::new();
    let sorted = Sorter::merge(sorters).unwrap();
    let visit = |record: Record<'_>| {
        assert_eq!(record.payload(), reverse(record.key()));
        actual.push(record.key().to_vec());
        Ok(())
    };
    sorted.for_each(visit).unwrap();
    keys.sort();
    keys.truncate(limit.unwrap_or(usize::MAX));
    assert!(actual == keys, "{sorter_count} {memory} {limit:?}");
}

#[test]
fn sort_matches_the_standard_sort_in_memory_and_spilled() {
    for (sorter_count, memory) in [(1, usize::MAX), (3, usize::MAX), (2, 0)] {
        for limit in [None, Some(0), Some(5), Some(4000)] {
            assert_sorts(generate_keys(2, 12_000), sorter_count, memory, limit);
        }
    }
}

#[test]
fn sort_handles_shared_prefixes_of_any_length() {
    for (min_len, step, count) in [(0, 1, 1200), (0, 131, 90), (128, 384, 90), (2048, 7, 300)] {
        let suffixes = [&b""[..], b"\0", b"b"];
        let keys =
            (0..count).rev().map(|index| [&vec![b'a'; min_len + index / 3 * step], suffixes[index % 3]].concat());
        assert_sorts(keys.collect(), 2, usize::MAX, None);
    }
}

#[test]
fn sort_merges_in_several_passes_when_runs_are_many() {
    let mut keys: Vec<_> = (0..700_u32).map(|index| [&[0; 20_000][..], &index.to_be_bytes()].concat()).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut keys);
    let mut sorter = Sorter::new(create_budget(0));
    keys.iter().for_each(|key| sorter.push(key, b"").unwrap());
    let mut suffixes = Vec::new();
    let visit = |record: Record<'_>| {
        suffixes.push(u32::from_be_bytes(*record.key().last_chunk().unwrap()));
        Ok(())
    };
    Sorter::merge(vec![sorter]).unwrap().for_each(visit).unwrap();
    assert!(suffixes.into_iter().eq(0..700));
}

#[test]
fn key_set_reports_first_occurrences() {
    let (keys, mut batch, mut hashes) = (generate_keys(4, 9000), Keys::default(), Vec::new());
    keys.iter().for_each(|key| batch.push(key));
    KeySet::hash_keys(batch.text(), batch.spans(), &mut hashes);
    let (mut set, mut seen) = (KeySet::new(), HashSet::new());
    let new_rows = set.insert(batch.text(), &batch.spans()[..8000], &hashes);
    let absent_rows = set.find_absent(batch.text(), batch.spans(), &hashes);
    assert!(new_rows.into_iter().eq((0..8000).filter(|&row| seen.insert(&keys[row as usize]))));
    assert!(absent_rows.into_iter().eq((0..9000).filter(|&row| !seen.contains(&keys[row as usize]))));
}

#[test]
fn composite_keys_sort_column_by_column_and_split_again() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut generate_cell = || (0..rng.usize(..3)).map(|_| rng.u8(..4)).collect::<Vec<u8>>();
    for width in 1..4 {
        let mut rows: Vec<Vec<_>> = (0..500).map(|_| (0..width).map(|_| generate_cell()).collect()).collect();
        let mut keys = Keys::default();
        rows.iter().for_each(|row| keys.push_columns(row));
        let mut joined: Vec<_> = keys.spans().iter().map(|span| span.of(keys.text())).collect();
        joined.sort();
        rows.sort();
        assert_eq!(joined.iter().map(|key| split_columns(key, width).collect::<Vec<_>>()).collect::<Vec<_>>(), rows);
    }
}

#[cfg(unix)]
#[test]
#[allow(unsafe_code)]
fn lookups_do_not_read_past_the_end_of_the_text() {
    use rustix::mm::{MprotectFlags, mprotect};
    const SIZE: usize = 64 << 10;
    let mut mapping = memmap2::MmapMut::map_anon(2 * SIZE).unwrap();
    let (text, guard) = mapping.split_at_mut(SIZE);
    text.iter_mut().zip(b"a bb abcdefghijklmnopqrstuvwxyz\n".iter().cycle().skip(7)).for_each(|(to, from)| *to = *from);
    // SAFETY: the guard is whole pages of this test's mapping, and is not accessed again.
    unsafe { mprotect(guard.as_mut_ptr().cast(), SIZE, MprotectFlags::empty()) }.unwrap();
    for len in 1..200 {
        let text = &text[SIZE - len..];
        let mut table = Counts::new(create_budget(0));
        crate::scan::words(text, |text, words| table.count(text, words)).unwrap();
        crate::scan::lines(text, |text, lines| table.count(text, lines)).unwrap();
        let total: u64 = Table::merge(vec![table]).unwrap().to_vec().unwrap().iter().map(|row| row.1).sum();
        let text = str::from_utf8(text).unwrap();
        assert_eq!(total as usize, text.split_whitespace().count() + text.lines().count());
    }
}
