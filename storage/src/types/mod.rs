//! What all file formats share in giving their values SQL's types.

pub mod buckets;
pub mod declared;
pub mod leaves;
pub mod structure;
pub mod text;
pub mod widen;
