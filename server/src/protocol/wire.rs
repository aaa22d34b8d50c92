//! The two halves of a connection, buffered. Every wait here can be abandoned without losing or tearing a message.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use pgwire::messages::data::{FieldDescription, NoData, RowDescription};
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use veer_expr::format::Format;
use veer_expr::{Error, Field, Result, bail, error, heap};
use veer_planner::Origin;

use crate::session::{CHANGED_RESULT, Columns, Formats};

/// PostgreSQL's limits.
const LONGEST_STARTUP: usize = 10_000;
const LONGEST_MESSAGE: usize = 1 << 30;
const READ_BYTES: usize = 8192;
/// Output is sent once there is this much, and input is read ahead of a running statement up to it.
const BUFFER_BYTES: usize = 64 << 10;
/// An idle connection keeps an output buffer only if it is smaller than this.
const KEPT_BYTES: usize = 4096;

type Reader = Box<dyn AsyncRead + Unpin + Send>;
type Writer = Box<dyn AsyncWrite + Unpin + Send>;

/// The client has gone, so this is never sent.
pub fn lost(cause: impl std::fmt::Display) -> Error {
    error!(CONNECTION_FAILURE, "connection to client lost: {cause}")
}

pub struct Input {
    socket: Reader,
    buffer: BytesMut,
}

/// One message, with its type and length.
pub struct Frame(BytesMut);

impl Input {
    /// `buffer` is what has been read already.
    pub fn new(socket: Reader, buffer: BytesMut) -> Input {
        Input { socket, buffer }
    }

    /// That of the next message, if it has begun to arrive.
    pub fn next_kind(&self) -> Option<u8> {
        self.buffer.first().copied()
    }

    async fn fill(&mut self) -> Result<()> {
        if self.buffer.capacity() - self.buffer.len() < READ_BYTES / 8 {
            self.buffer.reserve(READ_BYTES);
        }
        match self.socket.read_buf(&mut self.buffer).await.map_err(lost)? {
            0 => Err(lost(io::ErrorKind::UnexpectedEof)),
            _ => Ok(()),
        }
    }

    /// The buffer grows with the bytes that arrive, not with the length that is declared.
    async fn packet(&mut self, type_bytes: usize, lengths: std::ops::RangeInclusive<usize>) -> Result<BytesMut> {
        while self.buffer.len() < type_bytes + 4 {
            self.fill().await?;
        }
        let length = (&self.buffer[type_bytes..]).get_u32() as usize;
        if *lengths.end() == LONGEST_MESSAGE && (LONGEST_MESSAGE + 1..1 << 31).contains(&length) {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a message of {length} bytes is longer than 1 GiB");
        } else if !lengths.contains(&length) {
            bail!(PROTOCOL_VIOLATION, "invalid message length {length}");
        }
        while self.buffer.len() < type_bytes + length {
            if self.buffer.len() > heap::LARGE_STEP && heap::is_full() {
                return Err(heap::exhausted("a message"));
            }
            self.fill().await?;
        }
        let packet = self.buffer.split_to(type_bytes + length);
        if length > BUFFER_BYTES {
            // The rest would keep the whole allocation for as long as the connection lasts.
            self.buffer = self.buffer[..].into();
        }
        Ok(packet)
    }

    pub async fn startup_packet(&mut self) -> Result<BytesMut> {
        self.packet(0, 8..=LONGEST_STARTUP).await
    }

    /// The body of the client's next message while it logs in.
    pub async fn password_message(&mut self) -> Result<BytesMut> {
        let mut packet = self.packet(1, 4..=LONGEST_STARTUP).await?;
        match packet[0] {
            b'p' => Ok(packet.split_off(5)),
            b'X' => Err(lost("it gave up logging in")),
            other => bail!(PROTOCOL_VIOLATION, "expected SASL response, got message type {other}"),
        }
    }

    pub async fn frame(&mut self) -> Result<Frame> {
        let frame = Frame(self.packet(1, 4..=LONGEST_MESSAGE).await?);
        if !b"QPBDECHSXFdcf".contains(&frame.kind()) {
            bail!(PROTOCOL_VIOLATION, "invalid frontend message type {}", frame.kind());
        }
        Ok(frame)
    }

    /// Completes when the client disconnects. What it sends meanwhile is kept.
    pub async fn closed(&mut self) -> Error {
        while self.buffer.len() < BUFFER_BYTES {
            if let Err(error) = self.fill().await {
                return error;
            }
        }
        std::future::pending().await
    }
}

impl Frame {
    pub fn kind(&self) -> u8 {
        self.0[0]
    }

    pub fn body(&self) -> &[u8] {
        &self.0[5..]
    }

    pub fn decode(mut self) -> Result<PgWireFrontendMessage> {
        if self.kind() == b'F' {
            return Err(Error::unsupported("the function call protocol"));
        }
        super::layout::check_message(self.kind(), self.body())?;
        let mut context = DecodeContext::default();
        (context.awaiting_frontend_ssl, context.awaiting_frontend_startup) = (false, false);
        match PgWireFrontendMessage::decode(&mut self.0, &context) {
            Ok(Some(message)) => Ok(message),
            Ok(None) => bail!(PROTOCOL_VIOLATION, "invalid message format"),
            Err(cause) => bail!(PROTOCOL_VIOLATION, "invalid message format: {cause}"),
        }
    }
}

pub struct Output {
    socket: Writer,
    /// Goes before the buffer.
    unsent: Bytes,
    buffer: BytesMut,
}

/// A zero byte would end the protocol's string early. Names in files can hold one.
fn terminable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

impl Output {
    pub fn new(socket: Writer) -> Output {
        Output { socket, unsent: Bytes::new(), buffer: BytesMut::new() }
    }

    /// Unlike `Message::encode`, has no limit that the description of 65,535 parameters would pass.
    pub fn put<M: Message>(&mut self, message: M) {
        self.buffer.extend(M::message_type());
        self.buffer.put_u32(message.message_length() as u32);
        message.encode_body(&mut self.buffer).expect("only invalid cancel keys fail to encode");
    }

    /// A message whose body is these parts.
    pub fn put_message(&mut self, kind: u8, parts: &[&[u8]]) {
        self.buffer.put_u8(kind);
        self.buffer.put_u32(4 + parts.iter().map(|part| part.len() as u32).sum::<u32>());
        parts.iter().for_each(|part| self.put_bytes(part));
    }

    /// Rows go to the socket without another copy, unless they are few.
    pub async fn send(&mut self, messages: Bytes) -> Result<()> {
        if messages.len() < BUFFER_BYTES / 2 {
            self.put_bytes(&messages);
            return self.flush_if_full().await;
        }
        self.flush().await?;
        self.unsent = messages;
        self.flush().await
    }

    pub fn put_bytes(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    pub fn put_columns(&mut self, columns: Option<&Columns>, formats: &Formats) {
        let Some(columns) = columns else {
            return self.put(NoData::new());
        };
        let fields = columns.fields.iter().enumerate().map(|(number, Field { name, ty })| {
            let format = i16::from(formats.of(number) == Format::Binary);
            let Origin { relation, column } = columns.origins.get(number).copied().unwrap_or_default();
            FieldDescription::new(
                terminable(name),
                relation as i32,
                column,
                ty.oid(),
                ty.catalog_length(),
                ty.modifier(),
                format,
            )
        });
        self.put(RowDescription::new(fields.collect()));
    }

    /// `severity` is `NOTICE`, `WARNING`, `ERROR` or `FATAL`.
    pub fn put_report(&mut self, severity: &str, report: &Error) {
        let position = report.position.map(|position| position.to_string());
        let fields = [
            (b'S', Some(severity)),
            (b'V', Some(severity)),
            (b'C', Some(report.state.code())),
            (b'M', Some(&report.message)),
            (b'D', report.detail.as_deref()),
            (b'H', report.hint.as_deref()),
            (b'P', position.as_deref()),
            // Drivers know by this name of PostgreSQL's routine that they must prepare the statement again.
            (b'R', (report.message == CHANGED_RESULT).then_some("RevalidateCachedQuery")),
        ];
        let fields = fields.into_iter().filter_map(|(code, text)| Some((code, terminable(text?)))).collect();
        if matches!(severity, "NOTICE" | "WARNING") {
            self.put(NoticeResponse::new(fields))
        } else {
            self.put(ErrorResponse::new(fields))
        }
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.socket.write_all_buf(&mut self.unsent).await.map_err(lost)?;
        self.unsent = Bytes::new();
        self.socket.write_all_buf(&mut self.buffer).await.map_err(lost)?;
        self.socket.flush().await.map_err(lost)
    }

    /// TLS clients expect to be told.
    pub async fn close(&mut self) -> Result<()> {
        self.flush().await?;
        self.socket.shutdown().await.map_err(lost)
    }

    /// Waits while the client is slow, which is what holds its query back.
    pub async fn flush_if_full(&mut self) -> Result<()> {
        if self.buffer.len() >= BUFFER_BYTES { self.flush().await } else { Ok(()) }
    }

    /// An idle connection should not keep the memory of its largest result.
    pub fn shrink(&mut self) {
        if self.buffer.is_empty() && self.buffer.try_reclaim(KEPT_BYTES) {
            self.buffer = BytesMut::new();
        }
    }
}
