//! An `inet` or a `cidr`: an IP address with the length of its network's prefix.

use std::net::IpAddr;

use super::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4 = 4,
    V6 = 6,
}

impl Family {
    /// Of an address.
    pub fn bits(self) -> u8 {
        match self {
            Family::V4 => 32,
            Family::V6 => 128,
        }
    }

    pub fn bytes(self) -> usize {
        usize::from(self.bits() / 8)
    }

    pub fn last_address(self) -> u128 {
        u128::MAX >> (128 - self.bits())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Network {
    pub family: Family,
    pub address: u128,
    /// In bits, and at most those of the family.
    pub prefix: u8,
}

impl Network {
    /// Octets that are missing at the end are zero.
    pub fn from_octets(family: Family, octets: &[u8], prefix: u8) -> Network {
        let octet = |position| u128::from(octets.get(position).copied().unwrap_or(0));
        let address = (0..family.bytes()).fold(0, |address, position| address << 8 | octet(position));
        Network { family, address, prefix }
    }

    pub fn octets(self) -> impl Iterator<Item = u8> {
        self.address.to_be_bytes().into_iter().skip(16 - self.family.bytes())
    }

    /// The bits after the prefix.
    pub fn host_mask(self) -> u128 {
        self.family.last_address().checked_shr(self.prefix.into()).unwrap_or(0)
    }

    pub fn without_host(self) -> Network {
        Network { address: self.address & !self.host_mask(), ..self }
    }

    /// The address alone, as a network of one host.
    pub fn host(self) -> Network {
        Network { prefix: self.family.bits(), ..self }
    }

    pub fn contains(self, other: Network) -> bool {
        self.family == other.family
            && self.prefix <= other.prefix
            && (self.address ^ other.address) & !self.host_mask() == 0
    }

    /// The stored form, whose bytes sort as PostgreSQL sorts addresses: by family, network, prefix and then host.
    pub fn key(self) -> Vec<u8> {
        let mut key = Vec::with_capacity(2 + 2 * self.family.bytes());
        key.push(self.family as u8);
        key.extend(self.without_host().octets());
        key.push(self.prefix);
        key.extend(self.octets());
        key
    }

    /// Takes only what [`Network::key`] gave.
    pub fn from_key(key: &[u8]) -> Network {
        let family = if key[0] == Family::V4 as u8 { Family::V4 } else { Family::V6 };
        let prefix_at = 1 + family.bytes();
        Network::from_octets(family, &key[prefix_at + 1..], key[prefix_at])
    }
}

impl From<IpAddr> for Network {
    fn from(address: IpAddr) -> Network {
        let (family, address) = match address {
            IpAddr::V4(address) => (Family::V4, address.to_bits().into()),
            IpAddr::V6(address) => (Family::V6, address.to_bits()),
        };
        Network { family, address, prefix: family.bits() }
    }
}

impl From<Network> for Value {
    fn from(network: Network) -> Value {
        Value::Bytes(network.key().into())
    }
}
