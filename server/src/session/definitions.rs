//! The statements that change stored definitions, and REFRESH.

use veer_catalog::{Draft, Visible};
use veer_expr::{Error, Result, SqlState, error};
use veer_planner::parse::{Define, Password, RelationKind, RoleChange, RoleOption, TableName};

use super::Session;
use crate::blocking::blocking;
use crate::scram::Verifier;

impl Session {
    pub(super) async fn define(&mut self, mut define: Define) -> Result<&'static str> {
        let tag = define.tag();
        self.check_writable(tag)?;
        if self.define_temporary(&define).await? {
            return Ok(tag);
        } else if let Define::AlterRelation { name, kind, alteration, .. } = &define
            && self.is_temporary(name).await?
        {
            return self.alter_temporary(&name.name, *kind, alteration).map(|()| tag);
        }
        self.engine.lakes().definitions.refresh();
        let makes_role = matches!(define, Define::Role(RoleChange::Create { .. }));
        let step = move |catalog: &Visible, draft: &mut Draft| {
            hash_passwords(&mut define).and_then(|()| draft.define(catalog, define))
        };
        let (notices, orphans) = self.edit_draft(step).await?;
        for notice in notices {
            match notice.state {
                SqlState::SUCCESSFUL_COMPLETION => self.notice(notice.to_string()),
                _ => self.warn(notice),
            }
        }
        if makes_role
            && self
                .visible()?
                .current_directory()
                .is_ok_and(|it| self.registration.sessions.accounts.is_open(&it.stored))
        {
            let warning = error!(WARNING, "anyone can still log in under another name, as an admin");
            self.warn(warning.with_hint(
                "That ends once a role has SUPERUSER, LOGIN and a password, unless --allow-anonymous is given.",
            ));
        }
        self.drop_dependent_views(orphans);
        Ok(tag)
    }

    /// Of temporary relations or of stored ones, whichever the names stand for.
    pub(super) async fn drop_any(
        &mut self,
        names: Vec<TableName>,
        kind: RelationKind,
        if_exists: bool,
        cascade: bool,
    ) -> Result<&'static str> {
        self.engine.lakes().definitions.refresh();
        let (catalog, asked) = (self.visible()?, names.clone());
        match blocking(move || catalog.names_a_definition(&asked)).await? {
            true => self.define(Define::DropRelations { names, kind, if_exists, cascade }).await,
            false => self.drop_relations(&names, kind, if_exists, cascade).await,
        }
    }

    pub(super) async fn refresh(&mut self, table: Option<TableName>) -> Result<&'static str> {
        let catalog = self.visible()?;
        blocking(move || catalog.refresh(table.as_ref())).await.map(|()| "REFRESH")
    }
}

/// Puts its verifier in the place of a password. As in PostgreSQL, an empty one is none.
fn hash_passwords(define: &mut Define) -> Result<()> {
    let Define::Role(RoleChange::Create { options, .. } | RoleChange::Alter { options, .. }) = define else {
        return Ok(());
    };
    for option in options {
        let RoleOption::Password(password) = option else { continue };
        password.take_if(|password| password.0.is_empty());
        let Some(Password(text)) = password else { continue };
        if text
            .strip_prefix("md5")
            .is_some_and(|hash| hash.len() == 32 && hash.bytes().all(|it| it.is_ascii_hexdigit()))
        {
            return Err(Error::unsupported("a password that is hashed with MD5"));
        }
        *text = Verifier::parse(text).unwrap_or_else(|| Verifier::of_password(text)).to_text();
    }
    Ok(())
}
