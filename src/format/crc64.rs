//! The checksum of RDB files and DUMP payloads: reflected CRC-64/Jones with an initial value of 0.

use crc_fast::CrcAlgorithm::Crc64Redis;

/// A checksum in progress.
pub struct Crc64(crc_fast::Digest);

impl Default for Crc64 {
    fn default() -> Self {
        Self(crc_fast::Digest::new(Crc64Redis))
    }
}

impl Crc64 {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn value(&self) -> u64 {
        self.0.finalize()
    }

    /// The checksum of bytes that have the checksum `head`, followed by everything so far. Costs about 0.2 ms.
    pub fn after(&self, head: u64) -> u64 {
        match self.0.get_amount() {
            0 => head,
            len => crc_fast::checksum_combine(Crc64Redis, head, self.value(), len),
        }
    }
}

pub fn checksum(bytes: &[u8]) -> u64 {
    crc_fast::checksum(Crc64Redis, bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_an_independent_implementation() {
        assert_eq!(checksum(b"123456789"), 0xe9c6_d914_c4b8_d9ca);
        let bytes: Vec<u8> = (0..5000u32).map(|n| ((n * n) >> 3) as u8).collect();
        for cut in [0, 1, 29, 4999] {
            let mut body = Crc64::default();
            bytes[cut..].chunks(777).for_each(|block| body.update(block));
            assert_eq!(body.after(checksum(&bytes[..cut])), crc64::crc64(0, &bytes));
        }
    }
}
