//! DECLARE, FETCH, MOVE and CLOSE.

use std::sync::Arc;

use futures::stream;
use veer_exec::{Output, compact_copy};
use veer_expr::format::Format;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Batch, Error, Result, bail};
use veer_planner::parse::{CursorOptions, Direction, Query};

use super::cursor::{Cursor, Declared, only_forward};
use super::portal::no_cursor;
use super::query::Planned;
use super::rows::{Chunk, Tag};
use super::{Block, Formats, Outcome, Parameters, Portal, PortalState, RowStream, Session};

impl Session {
    pub(super) async fn declare(
        &mut self,
        name: String,
        options: CursorOptions,
        query: &Query,
        parameters: Parameters,
    ) -> Result<()> {
        if !options.hold && self.block() == Block::None {
            bail!(NO_ACTIVE_SQL_TRANSACTION, "DECLARE CURSOR can only be used in transaction blocks");
        }
        self.check_new_portal(&name)?;
        let planned = self.plan(query, parameters).await?;
        let (Planned { plan, usage, columns, .. }, engine) = (planned, self.engine.clone());
        let (keeper, live) = (engine.keeper("a cursor", &usage), self.registration.live.clone());
        let start = move || {
            live.query.planned(&plan, &usage, Vec::new());
            // Copies, so that a few kept rows don't hold on to whole pages of a file.
            engine.execute(&plan, &usage, |batch| Ok(compact_copy(&batch)))
        };
        let text = self.current_text();
        let declared = Arc::new(Declared { name: name.clone(), text: text.clone(), options, time: Timestamptz::now() });
        let mut listed = self.shown.cursors.lock();
        listed.retain(|cursor| cursor.strong_count() > 0);
        listed.push(Arc::downgrade(&declared));
        let cursor = Cursor::new(declared, Box::new(start), keeper);
        let formats = Formats([if options.binary { Format::Binary } else { Format::Text }].into());
        let portal = Portal::new(text, Some(columns), formats, PortalState::Cursor(Arc::new(cursor.into())));
        self.portals.insert(name, Portal { holds: options.hold, ..portal });
        Ok(())
    }

    /// A portal of the protocol is a cursor too, though its rows are already in the formats that it was bound with.
    pub async fn fetch(
        &mut self,
        name: &str,
        direction: Direction,
        only_moves: bool,
        formats: Formats,
    ) -> Result<Outcome> {
        let env = self.environment()?;
        let portal = self.portals.get_mut(name).ok_or_else(|| no_cursor(name))?;
        let types = portal.columns.as_ref().map_or(Vec::new(), |columns| columns.types());
        let mut rows = if let PortalState::Cursor(cursor) = &portal.state {
            let left = cursor.lock().await.aim(direction).await?;
            let encode = Arc::new(move |batch: &Batch| match only_moves {
                true => Ok(Chunk { rows: batch.rows, ..Chunk::default() }),
                false => Chunk::encode(batch, &types, &formats, &env),
            });
            let chunks = stream::try_unfold((cursor.clone(), left, encode), async |(cursor, left, encode)| {
                let Some(batch) = cursor.lock().await.step(left).await? else { return Ok(None) };
                Ok(Some((encode(&batch)?, (cursor, left - left.signum() * batch.rows as i64, encode))))
            });
            RowStream::new(chunks, Tag::Counted("FETCH"))
        } else {
            let Direction::Over(count @ 1..) = direction else { return Err(only_forward()) };
            if !only_moves && (0..types.len()).any(|column| formats.of(column) != portal.formats.of(column)) {
                return Err(Error::unsupported("FETCH in other formats than a portal was bound with"));
            }
            let (mut source, mut chunks, mut left) = (self.portal_rows(name).await?, Vec::new(), count as usize);
            let keeper = self.engine.keeper("a FETCH from a portal", &self.usage());
            while left > 0
                && let Some(chunk) = source.next(left).await?
            {
                left -= chunk.rows;
                let chunk = if only_moves { Chunk { rows: chunk.rows, ..Chunk::default() } } else { chunk };
                chunks.extend(keeper.keep(chunk.to_batch())?);
            }
            self.suspend(name, source);
            let chunks = chunks.into_iter().map(|kept| kept.load().map(Chunk::from_batch));
            RowStream::new(stream::iter(chunks), Tag::Counted("FETCH"))
        };
        if !only_moves {
            return Ok(Outcome::Rows(rows));
        }
        let mut moved = 0;
        while let Some(chunk) = rows.next(usize::MAX).await? {
            moved += chunk.rows;
        }
        Ok(Outcome::Done(format!("MOVE {moved}")))
    }
}
