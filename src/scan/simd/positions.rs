//! Turns a bit mask into a list of positions, a byte at a time and without branches.

/// The positions of the set bits of a byte, followed by zeros.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct BitPositions(pub(super) [u32; 8]);

static BIT_POSITIONS: [BitPositions; 256] = {
    let mut table = [BitPositions([0; 8]); 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut count) = (byte, 0);
        while rest != 0 {
            table[byte].0[count] = rest.trailing_zeros();
            rest &= rest - 1;
            count += 1;
        }
        byte += 1;
    }
    table
};

/// Calls `add_offset` with the positions in each byte of `mask` in turn, and packs the valid results into `output`.
#[inline(always)]
pub(super) fn pack_positions(mask: u64, output: &mut [u32; 64], mut add_offset: impl FnMut(BitPositions) -> [u32; 8]) {
    let mut cursor = output.as_mut_ptr();
    for byte in mask.to_le_bytes() {
        // SAFETY: at most seven bytes of eight bits each came before, so eight more items lie within `output`.
        unsafe {
            cursor.cast::<[u32; 8]>().write(add_offset(BIT_POSITIONS[usize::from(byte)]));
            cursor = cursor.add(byte.count_ones() as usize);
        }
    }
}
