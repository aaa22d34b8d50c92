//! The text of IP addresses and networks.

use std::net::Ipv6Addr;

use crate::{Family, Network, Result, SqlType, error};

pub fn parse(text: &str, ty: &SqlType) -> Result<Network> {
    let network = read(text, ty).ok_or_else(|| super::invalid(text, ty))?;
    if *ty == SqlType::Cidr && network != network.without_host() {
        let error = error!(INVALID_TEXT_REPRESENTATION, "invalid cidr value: \"{text}\"");
        return Err(error.with_detail("The address has bits set beyond its prefix."));
    }
    Ok(network)
}

fn read(text: &str, ty: &SqlType) -> Option<Network> {
    let (address, prefix) = match text.split_once('/') {
        Some((address, prefix)) => (address, Some(prefix)),
        None => (text, None),
    };
    if text.contains(':') {
        let prefix = prefix.map_or(Some(128), unpadded_number).filter(|&prefix| prefix <= 128)?;
        return Some(Network { family: Family::V6, address: ipv6(address)?, prefix });
    }
    let is_cidr = *ty == SqlType::Cidr;
    let octets: Vec<u8> = match address.strip_prefix("0x").or(address.strip_prefix("0X")) {
        Some(digits) if is_cidr => hexadecimal_octets(digits)?,
        _ if is_cidr => address.split('.').map(number).collect::<Option<_>>()?,
        _ => address.strip_suffix('.').unwrap_or(address).split('.').map(number).collect::<Option<_>>()?,
    };
    if !(1..=4).contains(&octets.len()) {
        return None;
    }
    let prefix = match prefix {
        Some(prefix) => number(prefix)?,
        None if is_cidr => classful_prefix(&octets),
        None => 32,
    };
    // An `inet` must spell out the whole octets of its prefix.
    let is_whole = is_cidr || usize::from(prefix / 8) <= octets.len();
    (prefix <= 32 && is_whole).then(|| Network::from_octets(Family::V4, &octets, prefix))
}

fn number(digits: &str) -> Option<u8> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

fn unpadded_number(digits: &str) -> Option<u8> {
    number(digits).filter(|_| digits == "0" || !digits.starts_with('0'))
}

/// An odd digit at the end is the high half of its octet.
fn hexadecimal_octets(digits: &str) -> Option<Vec<u8>> {
    let halves: Vec<u32> = digits.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    Some(halves.chunks(2).map(|pair| (pair[0] << 4 | pair.get(1).unwrap_or(&0)) as u8).collect())
}

/// That of the address's class, but long enough for the octets that are written.
fn classful_prefix(octets: &[u8]) -> u8 {
    let of_class = match octets {
        [224] => return 4,
        [240..=255, ..] => 32,
        [192..224, ..] => 24,
        [128..192, ..] => 16,
        _ => 8,
    };
    of_class.max(8 * octets.len() as u8)
}

fn ipv6(text: &str) -> Option<u128> {
    // An IPv4 address at the end may lack its last octets.
    let missing = if text.contains('.') { 3_usize.saturating_sub(text.matches('.').count()) } else { 0 };
    format!("{text}{}", ".0".repeat(missing)).parse().ok().map(Ipv6Addr::to_bits)
}

/// As it prints: an `inet` of one host has no prefix.
pub fn network_text(network: Network, ty: &SqlType) -> String {
    let address = address_text(network);
    if *ty == SqlType::Inet && network == network.host() { address } else { format!("{address}/{}", network.prefix) }
}

fn address_text(network: Network) -> String {
    match network.family {
        Family::V4 => dotted(network.octets()),
        Family::V6 => groups_text(&Ipv6Addr::from_bits(network.address).segments(), 2, 4),
    }
}

/// A `cidr` without the octets or groups after its prefix.
pub fn abbreviated_network(network: Network) -> String {
    let prefix = usize::from(network.prefix);
    let address = match network.family {
        Family::V4 => dotted(network.octets().take(prefix.div_ceil(8).max(1))),
        Family::V6 => {
            let groups = &Ipv6Addr::from_bits(network.address).segments()[..prefix.div_ceil(16).max(2)];
            groups_text(groups, 1, prefix.div_ceil(8).saturating_sub(12).max(2))
        }
    };
    format!("{address}/{prefix}")
}

fn dotted(octets: impl Iterator<Item = u8>) -> String {
    octets.map(|octet| octet.to_string()).collect::<Vec<_>>().join(".")
}

/// The first of the longest runs of zeros becomes `::`, if it has `shortest_run` groups.
/// Of an embedded IPv4 address, `ipv4_octets` are shown.
fn groups_text(groups: &[u16], shortest_run: usize, ipv4_octets: usize) -> String {
    let joined = |groups: &[u16]| groups.iter().map(|group| format!("{group:x}")).collect::<Vec<_>>().join(":");
    let embedded = || dotted(groups[6..].iter().flat_map(|group| group.to_be_bytes()).take(ipv4_octets));
    let run_at = |start: usize| groups[start..].iter().take_while(|&&group| group == 0).count();
    let start = (0..groups.len()).rev().max_by_key(|&start| run_at(start)).unwrap_or(0);
    match groups {
        [0, 0, 0, 0, 0, 0, 1..=0xffff, ..] => format!("::{}", embedded()),
        [0, 0, 0, 0, 0, 0xffff, _, ..] => format!("::ffff:{}", embedded()),
        _ if run_at(start) < shortest_run => joined(groups),
        _ => format!("{}::{}", joined(&groups[..start]), joined(&groups[start + run_at(start)..])),
    }
}
