//! The extended protocol: prepared statements and portals.

use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::data::ParameterDescription;
use pgwire::messages::extendedquery::{Bind, BindComplete, CloseComplete, Execute, Parse, ParseComplete};
use pgwire::messages::response::EmptyQueryResponse;
use veer_expr::format::{Format, checked_text, parse_binary, parse_text};
use veer_expr::{Error, Result, SqlType, Value, bail, error};
use veer_planner::parse::Direction;

use super::client::{Client, QUICK_PARSE_BYTES};
use crate::blocking::blocking;
use crate::session::{Formats, Outcome, Parameters, Portal, PortalState, Prepared};

fn no_portal(name: &str) -> Error {
    error!(INVALID_CURSOR_NAME, "portal \"{name}\" does not exist")
}

fn formats(codes: &[i16], count: usize, of: &str) -> Result<Formats> {
    if codes.len() > 1 && codes.len() != count {
        bail!(PROTOCOL_VIOLATION, "bind message has {} {of} formats but there are {count} {of}s", codes.len());
    }
    let formats = codes.iter().map(|code| match code {
        0 => Ok(Format::Text),
        1 => Ok(Format::Binary),
        _ => Err(error!(INVALID_PARAMETER_VALUE, "unsupported format code: {code}")),
    });
    Ok(Formats(formats.collect::<Result<_>>()?))
}

impl Client<'_> {
    pub async fn extended(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Parse(parse) => {
                // Only a statement that fails here is a query yet.
                let text = parse.query[..].into();
                Box::pin(self.prepare(parse))
                    .await
                    .inspect_err(|_| self.session.registration.live.start_query(&text))?;
            }
            Request::Bind(bind) => self.bind(bind).await?,
            Request::Execute(execute) => {
                self.execute(execute).await?;
                self.session.registration.live.query.end(Ok(()));
            }
            _ => self.answer_at_once(request)?,
        }
        Ok(())
    }

    /// The requests that never wait.
    pub fn answer_at_once(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Describe(describe) => self.describe(describe.target_type, &describe.name.unwrap_or_default())?,
            Request::Close(close) => {
                match (close.target_type, close.name.unwrap_or_default()) {
                    (b'S', name) => _ = self.session.deallocate(&name),
                    (b'P', name) => drop(self.session.portals.remove(&name)),
                    (other, _) => bail!(PROTOCOL_VIOLATION, "invalid CLOSE message subtype {other}"),
                }
                self.output.put(CloseComplete::new());
            }
            // The connection's loop answers Sync and Flush.
            _ => {}
        }
        Ok(())
    }

    async fn prepare(&mut self, parse: Parse) -> Result<()> {
        let name = parse.name.unwrap_or_default();
        if name.is_empty() {
            self.session.deallocate("");
        }
        let mut statements = self.parse(&parse.query).await?;
        if statements.len() > 1 {
            bail!(SYNTAX_ERROR, "cannot insert multiple commands into a prepared statement");
        }
        let declared = parse.type_oids.iter().map(|&oid| match oid {
            0 => Ok(SqlType::Unknown),
            _ => SqlType::from_oid(oid).ok_or_else(|| Error::unsupported(format_args!("the type with OID {oid}"))),
        });
        let declared = declared.collect::<Result<_>>()?;
        let prepared = self.session.describe(parse.query.into(), statements.pop(), declared).await?;
        self.session.keep(name, prepared)?;
        self.output.put(ParseComplete::new());
        Ok(())
    }

    async fn bind(&mut self, bind: Bind) -> Result<()> {
        let prepared = self.session.prepared(bind.statement_name.as_deref().unwrap_or(""))?;
        let name = bind.portal_name.clone().unwrap_or_default();
        if name.is_empty() {
            self.session.portals.remove("");
        } else {
            self.session.check_new_portal(&name)?;
        }
        self.session.registration.live.begin(prepared.text.clone());
        let parameters = self.parameters(&bind, &prepared).await?;
        let (columns, state) = match &prepared.statement {
            Some(statement) => {
                let bound = self.session.bind(statement, parameters).await?;
                (bound.columns(), PortalState::Ready(bound))
            }
            None => (None, PortalState::Empty),
        };
        prepared.check_result(columns.as_ref())?;
        let formats = match &columns {
            Some(columns) => formats(&bind.result_column_format_codes, columns.fields.len(), "result")?,
            None => Formats::default(),
        };
        self.session.portals.insert(name, Portal::new(prepared.text.clone(), columns, formats, state));
        self.output.put(BindComplete::new());
        Ok(())
    }

    async fn parameters(&mut self, bind: &Bind, prepared: &Prepared) -> Result<Parameters> {
        let (given, wanted) = (bind.parameters.len(), prepared.parameters.len());
        if given != wanted {
            let name = bind.statement_name.as_deref().unwrap_or("");
            bail!(
                PROTOCOL_VIOLATION,
                "bind message supplies {given} parameters, but prepared statement \"{name}\" requires {wanted}"
            );
        }
        if given == 0 {
            return Ok(Vec::new());
        }
        let (formats, env) = (formats(&bind.parameter_format_codes, given, "parameter")?, self.session.environment()?);
        let is_long = bind.parameters.iter().flatten().map(|bytes| bytes.len()).sum::<usize>() > QUICK_PARSE_BYTES;
        let typed: Vec<_> = bind.parameters.iter().cloned().zip(prepared.parameters.iter().cloned()).collect();
        let values = typed.into_iter().enumerate().map(move |(number, (bytes, ty))| {
            let value = match (bytes, formats.of(number)) {
                (None, _) => Value::Null,
                (Some(bytes), Format::Text) => parse_text(checked_text(&bytes)?, &ty, &env)?,
                (Some(bytes), Format::Binary) => parse_binary(&bytes, &ty, &env)?,
            };
            Ok((value, ty))
        });
        if is_long { blocking(|| values.collect()).await } else { values.collect() }
    }

    fn describe(&mut self, target: u8, name: &str) -> Result<()> {
        match target {
            b'S' => {
                let prepared = self.session.prepared(name)?;
                prepared.announce_columns()?;
                self.output.put(ParameterDescription::new(prepared.parameters.iter().map(SqlType::oid).collect()));
                self.output.put_columns(prepared.columns.as_ref(), &Formats::default());
            }
            b'P' => {
                let portal = self.session.portals.get(name).ok_or_else(|| no_portal(name))?;
                self.output.put_columns(portal.columns.as_ref(), &portal.formats);
            }
            other => bail!(PROTOCOL_VIOLATION, "invalid DESCRIBE message subtype {other}"),
        }
        Ok(())
    }

    /// The portal counts as finished while it runs, so one that fails or is interrupted cannot be resumed.
    async fn execute(&mut self, execute: Execute) -> Result<()> {
        let name = execute.name.unwrap_or_default();
        let portal = self.session.portals.get(&name).ok_or_else(|| no_portal(&name))?;
        self.session.registration.live.begin(portal.text.clone());
        match portal.state {
            PortalState::Empty => {
                self.output.put(EmptyQueryResponse::new());
                return Ok(());
            }
            PortalState::Ready(_) => {}
            _ => self.session.check_runnable(None)?,
        }
        let portal = self.session.portals.get_mut(&name).ok_or_else(|| no_portal(&name))?;
        let formats = portal.formats.clone();
        let limit = if execute.max_rows > 0 { execute.max_rows as usize } else { usize::MAX };
        if let PortalState::Cursor(_) = portal.state {
            let direction = Direction::Over(limit.min(i64::MAX as usize) as i64);
            let outcome = Box::pin(self.session.fetch(&name, direction, false, formats)).await?;
            return self.deliver(outcome, limit).await.map(drop);
        }
        let outcome = match std::mem::replace(&mut portal.state, PortalState::Finished) {
            PortalState::Ready(bound) => self.session.start(bound, formats).await?,
            PortalState::Running(rows) => Outcome::Rows(rows),
            _ => bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "portal \"{name}\" cannot be run"),
        };
        if let Some(rows) = self.deliver(outcome, limit).await? {
            self.session.suspend(&name, rows);
        }
        Ok(())
    }
}
