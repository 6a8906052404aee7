//! Fixed-point numbers in machine integers.

use std::fmt::Debug;

use crate::scan::Decimal;
use crate::scan::numbers::POWERS_OF_TEN;

/// An integer that counts units of a number's last decimal.
pub(crate) trait Units: Copy + Debug + Default + Ord + Into<i128> + Send + Sync + 'static {
    const MIN: Self;
    const MAX: Self;
    /// The largest scale that is stored in this type. A larger one would leave too few digits for the whole part.
    const MAX_SCALE: u32;

    fn checked_add(self, other: Self) -> Option<Self>;

    /// Multiplies by ten to the power of `zero_count`, unless that overflows.
    fn rescale(self, zero_count: u32) -> Option<Self>;

    fn to_decimal(self, scale: u32) -> Decimal {
        Decimal::new(self.into(), scale)
    }
}

macro_rules! impl_units {
    ($integer:ty, $max_scale:literal) => {
        impl Units for $integer {
            const MIN: $integer = <$integer>::MIN;
            const MAX: $integer = <$integer>::MAX;
            const MAX_SCALE: u32 = $max_scale;

            #[inline(always)]
            fn checked_add(self, other: $integer) -> Option<$integer> {
                <$integer>::checked_add(self, other)
            }

            #[inline(always)]
            fn rescale(self, zero_count: u32) -> Option<$integer> {
                match POWERS_OF_TEN.get(zero_count as usize) {
                    Some(&power) => self.checked_mul(power.into()),
                    None => self.checked_mul(<$integer>::checked_pow(10, zero_count)?),
                }
            }
        }
    };
}

impl_units!(i64, 9);
impl_units!(i128, 24);
