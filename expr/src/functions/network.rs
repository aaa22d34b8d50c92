//! Functions of `inet` and `cidr`.

use super::Registry;
use super::adapter::rowwise;
use crate::SqlType::{Cidr, Inet, Int4};
use crate::format::{abbreviated_network, network_text};
use crate::{Error, Family, Network, Result, bail, error};

pub fn register(functions: &mut Registry) {
    register_operators(functions);
    functions
        .scalar("host", "The address without its prefix.")
        .overload(rowwise(|of: Network| network_text(of.host(), &Inet)));
    functions
        .scalar("abbrev", "The shortest text.")
        .overload(rowwise(|of: Network| network_text(of, &Inet)))
        .overload(rowwise(abbreviated_network).takes([Cidr]));
    functions.scalar("family", "4 or 6.").overload(rowwise(|of: Network| of.family as i32));
    functions.scalar("masklen", "The length of the prefix.").overload(rowwise(|of: Network| i32::from(of.prefix)));
    functions
        .scalar("network", "The network, without the host's bits.")
        .overload(rowwise(Network::without_host).returns(Cidr));
    functions
        .scalar("broadcast", "The last address of the network.")
        .overload(rowwise(|of: Network| Network { address: of.address | of.host_mask(), ..of }));
    functions
        .scalar("netmask", "The address with just the prefix's bits set.")
        .overload(rowwise(|of: Network| inverted(Network { address: of.host_mask(), ..of.host() })));
    functions
        .scalar("hostmask", "The address with just the host's bits set.")
        .overload(rowwise(|of: Network| Network { address: of.host_mask(), ..of.host() }));
    let network_with_prefix = |of: Network, prefix: i32| with_prefix(of, prefix).map(Network::without_host);
    functions
        .scalar("set_masklen", "Changes the length of the prefix. -1 means the whole address.")
        .overload(rowwise(with_prefix))
        .overload(rowwise(network_with_prefix).takes([Cidr, Int4]).returns(Cidr));
    functions
        .scalar("inet_same_family", "Whether both are IPv4, or both IPv6.")
        .overload(rowwise(|a: Network, b: Network| a.family == b.family));
    functions.scalar("inet_merge", "The smallest network that contains both.").overload(rowwise(merged).returns(Cidr));
}

fn register_operators(functions: &mut Registry) {
    type Test = fn(Network, Network) -> bool;
    let tests: [(&str, &str, Test); 5] = [
        ("<<", "Whether the first is a smaller network within the second.", |a, b| {
            b.contains(a) && b.prefix < a.prefix
        }),
        ("<<=", "Whether the first lies within the second.", |a, b| b.contains(a)),
        (">>", "Whether the second is a smaller network within the first.", |a, b| {
            a.contains(b) && a.prefix < b.prefix
        }),
        (">>=", "Whether the second lies within the first.", Network::contains),
        ("&&", "Whether either lies within the other.", |a, b| a.contains(b) || b.contains(a)),
    ];
    for (symbol, description, test) in tests {
        functions.scalar(symbol, description).overload(rowwise(test).linear());
    }
    functions.scalar("~", "Inverts every bit of the address.").overload(rowwise(inverted));
    functions
        .scalar("&", "The AND of two addresses.")
        .overload(rowwise(|a: Network, b: Network| combined(a, b, "AND", a.address & b.address)));
    functions
        .scalar("|", "The OR of two addresses.")
        .overload(rowwise(|a: Network, b: Network| combined(a, b, "OR", a.address | b.address)));
    functions
        .scalar("+", "A later address.")
        .overload(rowwise(moved))
        .overload(rowwise(|by: i64, from: Network| moved(from, by)));
    functions
        .scalar("-", "An earlier address, or the distance between two.")
        .overload(rowwise(|from: Network, by: i64| moved(from, by.wrapping_neg())))
        .overload(rowwise(distance));
}

fn check_one_family(a: Network, b: Network, verb: &str) -> Result<()> {
    if a.family != b.family {
        bail!(INVALID_PARAMETER_VALUE, "cannot {verb} an IPv4 and an IPv6 address");
    }
    Ok(())
}

fn out_of_range() -> Error {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "result is out of range")
}

fn inverted(of: Network) -> Network {
    Network { address: of.address ^ of.family.last_address(), ..of }
}

fn combined(a: Network, b: Network, verb: &str, address: u128) -> Result<Network> {
    check_one_family(a, b, verb)?;
    Ok(Network { address, prefix: a.prefix.max(b.prefix), ..a })
}

fn moved(from: Network, by: i64) -> Result<Network> {
    match from.address.checked_add_signed(by.into()) {
        Some(address) if address <= from.family.last_address() => Ok(Network { address, ..from }),
        _ => Err(out_of_range()),
    }
}

/// As in PostgreSQL, IPv6 addresses wrap around.
fn distance(a: Network, b: Network) -> Result<i64> {
    check_one_family(a, b, "subtract")?;
    i64::try_from(a.address.wrapping_sub(b.address).cast_signed()).map_err(|_| out_of_range())
}

fn with_prefix(of: Network, prefix: i32) -> Result<Network> {
    match u8::try_from(prefix) {
        Ok(prefix) if prefix <= of.family.bits() => Ok(Network { prefix, ..of }),
        _ if prefix == -1 => Ok(of.host()),
        _ => bail!(INVALID_PARAMETER_VALUE, "invalid mask length: {prefix}"),
    }
}

fn merged(a: Network, b: Network) -> Result<Network> {
    check_one_family(a, b, "merge")?;
    let unused = Family::V6.bits() - a.family.bits();
    let shared = (a.address ^ b.address).leading_zeros() as u8 - unused;
    Ok(Network { prefix: shared.min(a.prefix).min(b.prefix), ..a }.without_host())
}
