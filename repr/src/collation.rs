//! Collations. Those of ICU sort by the rules of a language. The others sort by bytes, and differ only in what they take for
//! letters and their cases.

use std::sync::LazyLock;

use crate::{Result, SqlType, bail, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collation {
    pub oid: u32,
    pub name: &'static str,
    pub ctype: Ctype,
    /// For one of ICU's, such as `de-AT`.
    pub locale: Option<&'static str>,
}

const fn bytewise(oid: u32, name: &'static str, ctype: Ctype) -> Collation {
    Collation { oid, name, ctype, locale: None }
}

fn of_icu(oid: u32, name: &'static str, locale: &'static str) -> Collation {
    Collation { oid, name, ctype: Ctype::Icu(locale.split('-').next().unwrap_or(locale)), locale: Some(locale) }
}

const DEFAULT: Collation = bytewise(100, "default", Ctype::Libc);
const C: Collation = bytewise(950, "C", Ctype::Ascii);
/// PostgreSQL takes the later ones from the system, so their OIDs vary there.
const FIRST_SYSTEM_OID: u32 = 12_344;

pub static COLLATIONS: LazyLock<Vec<Collation>> = LazyLock::new(|| {
    let mut all = vec![
        DEFAULT,
        bytewise(811, "pg_c_utf8", Ctype::Builtin),
        C,
        bytewise(951, "POSIX", Ctype::Ascii),
        bytewise(962, "ucs_basic", Ctype::Ascii),
        of_icu(963, "unicode", "und"),
        bytewise(FIRST_SYSTEM_OID, "C.utf8", Ctype::Libc),
    ];
    let locales = include_str!("icu_locales.txt").split_whitespace().zip(FIRST_SYSTEM_OID + 1..);
    all.extend(locales.map(|(locale, oid)| of_icu(oid, format!("{locale}-x-icu").leak(), locale)));
    all
});

impl Collation {
    pub fn named(name: &str) -> Option<Collation> {
        COLLATIONS.iter().copied().find(|known| known.name == name)
    }

    pub fn is_default(self) -> bool {
        self.oid == DEFAULT.oid
    }
}

/// The server's, unless it is given another.
impl Default for Collation {
    fn default() -> Collation {
        DEFAULT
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
    /// With the language, whose rules may change a letter into several.
    Icu(&'static str),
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
    Untracked {
        is_bytewise: bool,
    },
}

impl Derivation {
    /// That of a value of the type `ty` which is computed from operands that have this one.
    pub fn of_result(self, ty: &SqlType) -> Derivation {
        match ty.element().unwrap_or(ty) {
            SqlType::Unknown => self,
            SqlType::Record(_) => match self {
                Derivation::None | Derivation::Untracked { .. } => self,
                Derivation::Implicit(own) | Derivation::Explicit(own) if own.is_default() => Derivation::None,
                Derivation::Implicit(own) | Derivation::Explicit(own) => {
                    Derivation::Untracked { is_bytewise: own.locale.is_none() }
                }
                _ => Derivation::Untracked { is_bytewise: self == Derivation::OfName },
            },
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
            (Untracked { .. }, _) | (_, Untracked { .. }) => {
                Untracked { is_bytewise: self.is_bytewise() && other.is_bytewise() }
            }
            _ => Conflict,
        })
    }

    /// Whether it sorts by bytes, given that the default does.
    pub fn is_bytewise(self) -> bool {
        match self {
            Derivation::Untracked { is_bytewise } => is_bytewise,
            _ => self.resolved(DEFAULT).is_ok_and(|collation| collation.locale.is_none()),
        }
    }

    /// `default` is the server's.
    pub fn resolved(self, default: Collation) -> Result<Collation> {
        match self {
            Derivation::None => Ok(default),
            Derivation::OfName => Ok(C),
            Derivation::Implicit(own) | Derivation::Explicit(own) => Ok(if own.is_default() { default } else { own }),
            Derivation::Conflict => Err(error!(INDETERMINATE_COLLATION, "could not determine which collation to use")
                .with_hint("Use the COLLATE clause to set the collation explicitly.")),
            Derivation::Untracked { .. } => Err(crate::Error::unsupported("the collation of a record's field")
                .with_hint("Use the COLLATE clause to set the collation explicitly.")),
        }
    }
}
