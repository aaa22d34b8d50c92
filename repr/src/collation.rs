//! Collations. All that Veer has sort by bytes, and differ only in what they take for letters and their cases.

use crate::{Result, SqlType, bail, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collation {
    pub oid: u32,
    pub name: &'static str,
    pub ctype: Ctype,
}

const DEFAULT: Collation = Collation { oid: 100, name: "default", ctype: Ctype::Libc };
const C: Collation = Collation { oid: 950, name: "C", ctype: Ctype::Ascii };
pub const COLLATIONS: [Collation; 6] = [
    DEFAULT,
    Collation { oid: 811, name: "pg_c_utf8", ctype: Ctype::Builtin },
    C,
    Collation { oid: 951, name: "POSIX", ctype: Ctype::Ascii },
    Collation { oid: 962, name: "ucs_basic", ctype: Ctype::Ascii },
    // PostgreSQL takes this one from the system, so its OID varies there.
    Collation { oid: 12_344, name: "C.utf8", ctype: Ctype::Libc },
];

impl Collation {
    pub fn named(name: &str) -> Option<Collation> {
        COLLATIONS.into_iter().find(|known| known.name == name)
    }
}

/// A classification of characters, as `LC_CTYPE` names one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Ctype {
    /// The GNU C library's `C.UTF-8`.
    #[default]
    Libc,
    /// PostgreSQL's own reading of Unicode.
    Builtin,
    Ascii,
}

impl Ctype {
    /// One character for one: `ß` has no such upper case, and stays.
    pub fn upper(self, own: char) -> char {
        if self == Ctype::Ascii {
            return own.to_ascii_uppercase();
        }
        let mut mapped = own.to_uppercase();
        let single = match own {
            _ if mapped.len() == 1 => mapped.next(),
            // Greek with an iota below.
            'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => char::from_u32(u32::from(own) + 8),
            'ᾳ' | 'ῃ' | 'ῳ' => char::from_u32(u32::from(own) + 9),
            _ => None,
        };
        single.unwrap_or(own)
    }

    pub fn lower(self, own: char) -> char {
        if self == Ctype::Ascii { own.to_ascii_lowercase() } else { own.to_lowercase().next().unwrap_or(own) }
    }

    /// Only PostgreSQL's own tables know Unicode's simple case folding.
    pub fn fold(self, own: char) -> char {
        match own {
            _ if self != Ctype::Builtin => self.lower(own),
            'İ' | 'ı' => own,
            '\u{1fd3}' => '\u{390}',
            '\u{1fe3}' => '\u{3b0}',
            '\u{fb05}' => '\u{fb06}',
            // Cherokee folds to upper case.
            '\u{13a0}'..='\u{13fd}' | '\u{ab70}'..='\u{abbf}' => self.upper(own),
            _ => self.lower(self.upper(own)),
        }
    }
}

/// The collation of an expression, and how firmly it holds against that of another operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Derivation {
    /// Of a value that is not text, or a literal that has no type yet.
    #[default]
    None,
    /// `C`, which the type `name` has.
    OfName,
    Implicit(Collation),
    Explicit(Collation),
    /// Two implicit collations have met. That is an error only if something needs the collation.
    Conflict,
    /// A field of a record, of which some field has a collation of its own.
    Untracked,
}

impl Derivation {
    /// That of a value of the type `ty` which is computed from operands that have this one.
    pub fn of_result(self, ty: &SqlType) -> Derivation {
        match ty.element().unwrap_or(ty) {
            SqlType::Unknown => self,
            SqlType::Record(_) if matches!(self.ctype(), Ok(Ctype::Libc)) => Derivation::None,
            SqlType::Record(_) => Derivation::Untracked,
            ty if !ty.is_string() => Derivation::None,
            SqlType::Name if self == Derivation::None => Derivation::OfName,
            _ if self == Derivation::None => Derivation::Implicit(DEFAULT),
            _ => self,
        }
    }

    /// As a query sees it from outside.
    pub fn weakened(self) -> Derivation {
        if let Derivation::Explicit(collation) = self { Derivation::Implicit(collation) } else { self }
    }

    pub fn merged(self, other: Derivation) -> Result<Derivation> {
        use Derivation::*;
        Ok(match (self, other) {
            (Explicit(a), Explicit(b)) if a != b => {
                bail!(
                    COLLATION_MISMATCH,
                    "collation mismatch between explicit collations \"{}\" and \"{}\"",
                    a.name,
                    b.name
                )
            }
            _ if self == other => self,
            (firm @ Explicit(_), _) | (_, firm @ Explicit(_)) => firm,
            (None, only) | (only, None) => only,
            (Implicit(DEFAULT), only) | (only, Implicit(DEFAULT)) => only,
            (OfName, Implicit(C)) | (Implicit(C), OfName) => Implicit(C),
            (Untracked, _) | (_, Untracked) => Untracked,
            _ => Conflict,
        })
    }

    pub fn ctype(self) -> Result<Ctype> {
        match self {
            Derivation::None => Ok(Ctype::default()),
            Derivation::OfName => Ok(C.ctype),
            Derivation::Implicit(collation) | Derivation::Explicit(collation) => Ok(collation.ctype),
            Derivation::Conflict => Err(error!(INDETERMINATE_COLLATION, "could not determine which collation to use")
                .with_hint("Use the COLLATE clause to set the collation explicitly.")),
            Derivation::Untracked => Err(crate::Error::unsupported("the collation of a record's field")
                .with_hint("Use the COLLATE clause to set the collation explicitly.")),
        }
    }
}
