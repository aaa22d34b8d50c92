//! One file of the log: what one transaction has changed.

use serde::{Deserialize, Serialize};
use veer_expr::{Result, bail, error};

use super::objects::{Entry, Name, Object};
use super::roles::Role;
use super::state::Definitions;

/// Format 2 added a view's binding, 3 its options, 4 its grammar and the format of an external table, 5 roles, rights, functions and
/// the options of an external table, and 6 tables, owners, renamed inputs and changes that await a commit.
const FORMAT: u64 = 6;
const LAST_FORMAT_OF_0_1: u64 = 2;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    format: u64,
    /// Lets a server know its own file, when the answer to its write was lost.
    id: String,
    set: Vec<(Name, Entry)>,
    remove: Vec<Name>,
    /// One that is absent has been dropped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    roles: Vec<(String, Option<Role>)>,
    /// It counts only if this commit to a table is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaits: Option<Awaited>,
    /// The change before awaited a commit in vain.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub voids_previous: bool,
}

/// A commit that is made if the file appears with this id in it, and never if another takes its name.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Awaited {
    /// By its schema.
    pub lake: String,
    pub file: String,
    pub id: String,
}

impl Change {
    pub fn between(before: &Definitions, mut after: Definitions) -> Change {
        let mut change = Change {
            format: FORMAT,
            id: format!("{:032x}", rand::random::<u128>()),
            set: Vec::new(),
            remove: Vec::new(),
            roles: Vec::new(),
            awaits: None,
            voids_previous: false,
        };
        let edited = after.take_edited();
        for name in edited.names.into_iter().filter(|name| before.get(name) != after.get(name)) {
            match after.get(&name) {
                Some(entry) => change.set.push((name, entry.clone())),
                None => change.remove.push(name),
            }
        }
        for name in edited.roles.into_iter().filter(|name| before.role(name) != after.role(name)) {
            change.roles.push((name.clone(), after.role(&name).cloned()));
        }
        change
    }

    /// `file` is its address.
    pub fn parse(bytes: Option<&[u8]>, file: &str) -> Result<Change> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        let damaged =
            |cause: &dyn std::fmt::Display| error!(DATA_CORRUPTED, "catalog file \"{file}\" is damaged: {cause}");
        let bytes = bytes.ok_or_else(|| damaged(&"it is missing"))?;
        let Header { format } = serde_json::from_slice(bytes).map_err(|cause| damaged(&cause))?;
        if format > FORMAT {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "catalog file \"{file}\" has format {format}, but this version of Veer reads only up to {FORMAT}"
            );
        }
        let mut change: Change = serde_json::from_slice(bytes).map_err(|cause| damaged(&without_verifiers(&cause)))?;
        for (_, entry) in &mut change.set {
            if let Some(Object::View { has_first_grammar, .. }) = &mut entry.object {
                *has_first_grammar |= format <= LAST_FORMAT_OF_0_1;
            }
        }
        Ok(change)
    }

    pub fn is_empty(&self) -> bool {
        self.set.len() + self.remove.len() + self.roles.len() == 0
    }

    pub fn has_verifier(&self) -> bool {
        self.roles.iter().flat_map(|(_, role)| role).any(|role| role.verifier.is_some())
    }

    pub fn apply(self, all: &mut Definitions) {
        for name in &self.remove {
            all.remove(name);
        }
        for (name, new) in self.set {
            all.edit(&name, |entry| *entry = new);
        }
        for (name, role) in self.roles {
            all.set_role(&name, role);
        }
        all.take_edited();
    }
}

/// The parser quotes a value that is out of its place.
fn without_verifiers(cause: &serde_json::Error) -> String {
    let text = cause.to_string();
    if text.contains("SCRAM-") { format!("a verifier is misplaced at line {}", cause.line()) } else { text }
}
