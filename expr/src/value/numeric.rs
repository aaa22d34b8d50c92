//! A `numeric` that carries its own scale.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Numeric {
    units: i128,
    scale: u16,
}

impl Numeric {
    /// `units` × 10^-`scale`.
    pub fn new(units: i128, scale: u16) -> Numeric {
        Numeric { units, scale }
    }
}
