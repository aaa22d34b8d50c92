use std::fmt;
use std::io::{BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use bytes::{Buf, Bytes};
use postgres_protocol::authentication::sasl::{ChannelBinding, ScramSha256};

/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Client {
    socket: BufReader<TcpStream>,
    pub cancel_key: Vec<u8>,
}

pub type Message = Vec<u8>;

pub fn message(kind: u8, parts: &[&[u8]]) -> Message {
    let body = parts.concat();
    [&[kind][..], &(body.len() as u32 + 4).to_be_bytes(), &body].concat()
}

#[derive(Debug)]
pub enum Reply {
    /// Names and type OIDs.
    Columns(Vec<(String, u32)>),
    /// NULL is `NULL`, and the empty string `(empty)`.
    Row(Vec<String>),
    Report {
        severity: String,
        state: String,
        message: String,
        position: Option<String>,
    },
    Other(String),
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reply::Columns(columns) => {
                let columns: Vec<_> = columns.iter().map(|(name, oid)| format!("{name}:{oid}")).collect();
                write!(f, "Columns({})", columns.join(" "))
            }
            Reply::Row(values) => write!(f, "Row({})", values.join(" ")),
            Reply::Report { severity, state, position: Some(position), .. } => {
                write!(f, "{severity} {state} at {position}")
            }
            Reply::Report { severity, state, .. } => write!(f, "{severity} {state}"),
            Reply::Other(text) => f.write_str(text),
        }
    }
}

fn string(body: &mut Bytes) -> String {
    let text = body.split_to(body.iter().position(|&byte| byte == 0).unwrap());
    body.advance(1);
    // PostgreSQL can cut a character in two where a message quotes its input.
    String::from_utf8_lossy(&text).into_owned()
}

impl Client {
    /// Sends nothing yet.
    pub fn open(address: SocketAddr) -> Client {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        Client { socket: BufReader::new(socket), cancel_key: Vec::new() }
    }

    pub fn connect(address: SocketAddr) -> Client {
        let mut client = Client::open(address);
        let greeting = client.start(0, &["user", "postgres"]);
        assert!(greeting.ends_with("Ready I"), "{greeting}");
        client
    }

    pub fn log_in(address: SocketAddr, user: &str, password: &str) -> Client {
        Client::try_log_in(address, user, password).unwrap_or_else(|refusal| panic!("{refusal}"))
    }

    pub fn try_log_in(address: SocketAddr, user: &str, password: &str) -> Result<Client, String> {
        let mut client = Client::open(address);
        let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
        client.send(&message(0, &[&[0, 3, 0, 0], b"user\0", user.as_bytes(), b"\0\0"])[1..]);
        client.read_message().unwrap();
        let length = (scram.message().len() as u32).to_be_bytes();
        client.send(&message(b'p', &[b"SCRAM-SHA-256\0", &length, scram.message()]));
        scram.update(&client.read_message().unwrap().1[4..]).unwrap();
        let greeting = client.exchange(&[message(b'p', &[scram.message()])]);
        if greeting.ends_with("Ready I") { Ok(client) } else { Err(greeting) }
    }

    /// `parameters` are names and values in turn.
    pub fn start(&mut self, minor_version: u8, parameters: &[&str]) -> String {
        self.exchange(&[
            message(0, &[&[0, 3, 0, minor_version], parameters.join("\0").as_bytes(), b"\0\0"])[1..].to_vec()
        ])
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.try_send(bytes).unwrap();
    }

    pub fn try_send(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        self.socket.get_mut().write_all(bytes)
    }

    pub fn read_byte(&mut self) -> Option<u8> {
        let mut byte = [0];
        self.socket.read_exact(&mut byte).ok().map(|()| byte[0])
    }

    /// Its kind and its body.
    fn read_message(&mut self) -> Option<(u8, Vec<u8>)> {
        let (kind, mut length) = (self.read_byte()?, [0; 4]);
        self.socket.read_exact(&mut length).unwrap();
        let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
        self.socket.read_exact(&mut body).unwrap();
        Some((kind, body))
    }

    /// `None` once the server has closed the connection.
    pub fn reply(&mut self) -> Option<Reply> {
        let (kind, body) = self.read_message()?;
        let body = &mut Bytes::from(body);
        Some(match kind {
            b'T' => Reply::Columns(Vec::from_iter(
                (0..body.get_u16()).map(|_| (string(body), body.split_to(18).slice(6..).get_u32())),
            )),
            b'D' => Reply::Row(Vec::from_iter((0..body.get_u16()).map(|_| match body.get_i32() {
                -1 => "NULL".to_owned(),
                0 => "(empty)".to_owned(),
                length => String::from_utf8_lossy(&body.split_to(length as usize)).into_owned(),
            }))),
            b'E' | b'N' => {
                let fields =
                    Vec::from_iter(std::iter::from_fn(|| Some(string(body)).filter(|field| !field.is_empty())));
                let field = |code: char| fields.iter().find_map(|field| field.strip_prefix(code)).map(str::to_owned);
                let [severity, state, message] = ['V', 'C', 'M'].map(|code| field(code).unwrap());
                Reply::Report { severity, state, message, position: field('P') }
            }
            _ => Reply::Other(match kind {
                b'C' => string(body),
                b'S' => format!("{}={}", string(body), string(body)),
                b'Z' => format!("Ready {}", char::from(body[0])),
                b't' => format!("Parameters{:?}", Vec::from_iter((0..body.get_u16()).map(|_| body.get_u32()))),
                b'v' => format!("Negotiate {}", body.get_u32() & 0xffff),
                b'K' => {
                    self.cancel_key = body.to_vec();
                    "Key".to_owned()
                }
                b'R' => "Authenticated".to_owned(),
                b'1' => "Parsed".to_owned(),
                b'2' => "Bound".to_owned(),
                b'3' => "Closed".to_owned(),
                b'G' => "CopyIn".to_owned(),
                b'n' => "NoData".to_owned(),
                b's' => "Suspended".to_owned(),
                b'I' => "Empty".to_owned(),
                b'H' => "CopyOut".to_owned(),
                b'd' => format!("CopyData {}", String::from_utf8_lossy(body).trim_end()),
                b'c' => "CopyDone".to_owned(),
                _ => panic!("unexpected message {}", char::from(kind)),
            }),
        })
    }

    /// The replies up to ReadyForQuery, or to the end of the connection.
    pub fn replies(&mut self) -> Vec<Reply> {
        let mut replies = Vec::new();
        while !matches!(replies.last(), Some(Reply::Other(last)) if last.starts_with("Ready ")) {
            let Some(reply) = self.reply() else { break };
            replies.push(reply);
        }
        replies
    }

    /// Sends messages, and gives the replies on one line.
    pub fn exchange(&mut self, messages: &[Message]) -> String {
        self.send(&messages.concat());
        self.replies().iter().map(Reply::to_string).collect::<Vec<_>>().join(", ")
    }

    /// Sends bytes and then no more, and gives the replies up to the end of the connection.
    pub fn last_words(&mut self, bytes: &[u8]) -> String {
        let socket = self.socket.get_mut();
        let _the_server_may_close_first = socket.write_all(bytes).and_then(|()| socket.shutdown(Shutdown::Write));
        std::iter::from_fn(|| self.reply()).map(|reply| reply.to_string()).collect::<Vec<_>>().join(", ")
    }

    pub fn send_query(&mut self, sql: &str) {
        self.send(&message(b'Q', &[sql.as_bytes(), b"\0"]));
    }

    pub fn query(&mut self, sql: &str) -> String {
        self.send_query(sql);
        self.exchange(&[])
    }

    /// The rows with `|` between them, or the error's SQLSTATE and message.
    pub fn answer(&mut self, sql: &str) -> String {
        self.send_query(sql);
        self.answer_sent()
    }

    pub fn answer_sent(&mut self) -> String {
        let parts = self.replies().into_iter().filter_map(|reply| match reply {
            Reply::Row(values) => Some(values.join(" ")),
            Reply::Report { state, message, .. } => Some(format!("{state} {message}")),
            _ => None,
        });
        parts.collect::<Vec<_>>().join("|")
    }
}
