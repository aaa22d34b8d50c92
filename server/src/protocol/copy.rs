//! The messages of COPY.

use bytes::Bytes;
use veer_expr::{Result, bail};

use super::Client;
use super::wire::Input;
use crate::copy::Loader;
use crate::session::CopyOut;

impl Client<'_> {
    /// `kind` is that of CopyInResponse or CopyOutResponse.
    fn start_copy(&mut self, kind: u8, binary: bool, columns: usize) {
        let formats = [0, u8::from(binary)].repeat(columns);
        self.output.put_message(kind, &[&[u8::from(binary)], &(columns as u16).to_be_bytes(), &formats]);
    }

    pub async fn copy_out(&mut self, copy: CopyOut) -> Result<()> {
        let CopyOut { mut rows, head, tail, binary, columns, count: known_count } = copy;
        self.start_copy(b'H', binary, columns);
        // PostgreSQL sends the binary header in one message with what follows it, and ADBC relies on that.
        let mut header = head.get(5..).filter(|_| binary);
        self.output.put_bytes(if binary { &[] } else { &head });
        let (mut count, mut tail) = (0, Some(Bytes::from(tail)));
        loop {
            let chunk = rows.next(if header.is_some() { 1 } else { usize::MAX }).await?;
            count += chunk.as_ref().map_or(0, |chunk| chunk.rows);
            chunk.iter().for_each(|chunk| self.session.registration.live.query.sent(chunk.rows));
            let Some(bytes) = chunk.map(|chunk| chunk.bytes).or_else(|| tail.take()) else { break };
            match header.take() {
                Some(header) => self.output.put_message(b'd', &[header, &bytes[5..]]),
                None => self.output.send(bytes).await?,
            }
        }
        self.output.put_message(b'c', &[]);
        self.complete(format!("COPY {}", known_count.unwrap_or(count)))
    }

    pub async fn copy_in(&mut self, input: &mut Input, mut loader: Loader) -> Result<()> {
        self.start_copy(b'G', loader.is_binary(), loader.fields.len());
        self.output.flush().await?;
        loop {
            let frame = input.frame().await?;
            match frame.kind() {
                b'd' => loader.push(frame.body())?,
                b'c' => break,
                b'H' | b'S' => {}
                b'f' => {
                    let reason = String::from_utf8_lossy(frame.body());
                    bail!(QUERY_CANCELED, "COPY from stdin failed: {}", reason.trim_end_matches('\0'));
                }
                other => bail!(PROTOCOL_VIOLATION, "unexpected message type 0x{other:02X} during COPY from stdin"),
            }
        }
        let outcome = self.session.finish_copy(loader).await?;
        self.deliver(outcome, usize::MAX).await.map(drop)
    }
}
