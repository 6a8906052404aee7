//! Weather readings in the form of the One Billion Row Challenge: `station;temperature`.

use fastrand::Rng;

use super::generator::Generator;

const SYLLABLES: [&str; 24] = [
    "al", "ba", "ber", "cas", "do", "en", "fjor", "gua", "ham", "i", "ka", "lin", "mé", "no", "or", "pol", "qui", "ra",
    "sø", "ta", "ur", "vik", "wa", "zan",
];

/// Readings with one decimal from stations with synthetic names, each with its own mean.
#[derive(Clone, Debug)]
pub struct Measurements {
    /// Names, and means in tenths of a degree.
    stations: Vec<(String, i32)>,
}

impl Measurements {
    /// Readings from `station_count` stations, at least one.
    pub fn new(station_count: usize) -> Measurements {
        let build_station = |number: usize| {
            let mut rng = Rng::with_seed(number as u64);
            let mut name: String = rng.uppercase().into();
            // Encoding the number in syllables makes the names distinct.
            let mut rest = number + SYLLABLES.len() * SYLLABLES.len();
            while rest > 0 {
                name.push_str(SYLLABLES[rest % SYLLABLES.len()]);
                rest /= SYLLABLES.len();
            }
            name.push_str([" Springs", " Harbour", "", "", "", "", "", ""][usize::from(rng.u8(..8))]);
            (name, rng.i32(-50..300))
        };
        Measurements { stations: (0..station_count.max(1)).map(build_station).collect() }
    }
}

impl Default for Measurements {
    /// As many stations as the challenge has.
    fn default() -> Measurements {
        Measurements::new(413)
    }
}

impl Generator for Measurements {
    fn append_record(&mut self, rng: &mut Rng, _progress: f64, out: &mut Vec<u8>) {
        let (name, mean) = &self.stations[rng.u64(..self.stations.len() as u64) as usize];
        let tenths = mean + rng.i32(-100..=100) + rng.i32(-100..=100) + rng.i32(-100..=100);
        out.extend_from_slice(name.as_bytes());
        out.extend_from_slice(if tenths < 0 { b";-" } else { b";" });
        out.extend_from_slice(itoa::Buffer::new().format(tenths.abs() / 10).as_bytes());
        out.extend_from_slice(&[b'.', b'0' + (tenths.abs() % 10) as u8, b'\n']);
    }
}
