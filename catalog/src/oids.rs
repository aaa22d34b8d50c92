//! OIDs for things that have only names.

use std::collections::HashMap;
use std::sync::LazyLock;

use parking_lot::Mutex;
use veer_storage::definitions::PUBLIC;

/// The role that owns everything stored. It can log in only if it is also a user.
pub const OWNER_NAME: &str = "veer";
pub const OWNER: u32 = 10;
pub const CATALOG_SCHEMA: u32 = 11;
/// The schema `veer` belongs to it. With an OID like those of PostgreSQL's own objects, it is left out of a dump.
pub const OWN_EXTENSION: u32 = 13_001;
/// Left out too, since PostgreSQL cannot have it in `pg_catalog`.
pub const STATISTICS_EXTENSION: u32 = 13_002;
pub const DATABASE: u32 = 16_384;
/// Above PostgreSQL's own. Some clients read an OID as a signed integer.
const FIRST: u32 = 1 << 16;
pub const FIRST_TEMPORARY: u32 = 2_000_000_000;

/// A hash of the name, and so the same after a restart. Of two names with one hash, the later moves to the next number.
pub fn of(kind: &str, schema: &str, name: &str) -> u32 {
    static TAKEN: LazyLock<Mutex<HashMap<u32, u64>>> = LazyLock::new(Mutex::default);
    let bytes = [kind, schema, name].into_iter().flat_map(|part| part.bytes().chain([0]));
    // FNV-1a, since the standard library's hashes may change between releases.
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    let (mut oid, mut taken) = (FIRST + (hash % u64::from(FIRST_TEMPORARY - 2 * FIRST)) as u32, TAKEN.lock());
    while *taken.entry(oid).or_insert(hash) != hash {
        oid += 1;
    }
    oid
}

pub fn of_role(name: &str) -> u32 {
    match name {
        OWNER_NAME => OWNER,
        PUBLIC => 0,
        _ => of("role", "", name),
    }
}

/// The table of each constraint that has been given an OID.
static TABLES: LazyLock<Mutex<HashMap<u32, u32>>> = LazyLock::new(Mutex::default);

pub fn of_constraint(table: u32, name: &str) -> u32 {
    let oid = of("constraint", &table.to_string(), name);
    TABLES.lock().insert(oid, table);
    oid
}

pub fn table_of_constraint(oid: u32) -> Option<u32> {
    TABLES.lock().get(&oid).copied()
}
