//! Fuzz targets for the parsers that Veer itself wrote. Each takes any bytes, and panics if it finds a fault.
//! `fuzz/run` runs one under libFuzzer.

mod lake;
mod sql;
mod values;

use veer_expr::{Result, SqlState};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 5] = [
    ("values", values::read_and_write),
    ("sql", sql::plan),
    ("partitions", lake::read_partitions),
    ("parquet", lake::read_file),
    ("definitions", lake::read_definitions),
];

/// Bad input may give any error but an internal one.
fn accepted<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert_ne!(error.state, SqlState::INTERNAL_ERROR, "{error}")).ok()
}

#[cfg(test)]
mod tests {
    /// `fuzz/inputs` has a folder for each target, with first inputs and with those that once failed.
    #[test]
    fn kept_inputs_pass() {
        for (name, target) in super::TARGETS {
            let files = std::fs::read_dir(format!("{}/inputs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            let inputs = Vec::from_iter(files.map(|file| std::fs::read(file.unwrap().path()).unwrap()));
            assert!(!inputs.is_empty(), "{name} has no inputs");
            inputs.iter().for_each(|input| target(input));
        }
    }
}
