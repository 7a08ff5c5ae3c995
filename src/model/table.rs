//! Hash tables.

#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    Chained,
    KeysOnly,
    Bucketed,
}

impl Table {
    pub fn bytes(self, n: f64, entry: f64) -> f64 {
        let size = |n: f64| (n.ceil() as u64).next_power_of_two() as f64;
        let m = size(n.max(4.0));
        match self {
            Self::Chained => 8.0 * m + n * entry,
            Self::KeysOnly => 8.0 * m + 16.0 * (n - m * (1.0 - (-n / m).exp())),
            Self::Bucketed => {
                let m = size(n * 5.0 / 32.0);
                let (mut chance, mut children) = ((-n / m).exp(), 0.0);
                for count in 1..40 {
                    chance *= n / m / f64::from(count);
                    children += chance * (f64::from(count - 7) / 6.0).ceil().max(0.0);
                }
                64.0 * m * (1.0 + children)
            }
        }
    }
}
