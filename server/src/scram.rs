//! The server's side of SCRAM-SHA-256 (RFC 5802, RFC 7677), with verifiers in PostgreSQL's form.
//!
//! pgwire's own needs the salted password, which is as good as the password. A verifier is not.

use std::num::NonZero;

use aws_lc_rs::{constant_time, digest, hmac, pbkdf2};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use unicode_normalization::UnicodeNormalization;
use veer_expr::{Result, bail, error};

const ITERATIONS: NonZero<u32> = NonZero::new(4096).unwrap();
const SALT_BYTES: usize = 16;

/// Deliberately not `Debug`.
#[derive(Clone)]
pub struct Verifier {
    iterations: u32,
    salt: Vec<u8>,
    stored_key: Vec<u8>,
    server_key: Vec<u8>,
}

fn sign(key: &[u8], message: &[u8]) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message).as_ref().to_vec()
}

fn hash(bytes: &[u8]) -> Vec<u8> {
    digest::digest(&digest::SHA256, bytes).as_ref().to_vec()
}

/// As libpq does it, and unlike RFC 4013: what is refused is looked for before normalizing. `None` leaves a password as it is.
fn saslprep(password: &str) -> Option<String> {
    use stringprep::tables::*;
    let spaced = password.chars().map(|c| if non_ascii_space_character(c) { ' ' } else { c });
    let mapped: Vec<char> = spaced.filter(|&c| !commonly_mapped_to_nothing(c)).collect();
    let prohibited = [
        ascii_control_character,
        non_ascii_control_character,
        private_use,
        non_character_code_point,
        inappropriate_for_plain_text,
        inappropriate_for_canonical_representation,
        change_display_properties_or_deprecated,
        tagging_character,
        unassigned_code_point,
    ];
    let has = |test: fn(char) -> bool| mapped.iter().any(|&c| test(c));
    let is_right_to_left = bidi_r_or_al(*mapped.first()?) && bidi_r_or_al(*mapped.last()?) && !has(bidi_l);
    let is_valid = !prohibited.into_iter().any(has) && (is_right_to_left || !has(bidi_r_or_al));
    is_valid.then(|| mapped.into_iter().nfkc().collect())
}

impl Verifier {
    pub fn of_password(password: &str) -> Verifier {
        Verifier::derive(password, ITERATIONS, rand::random::<[u8; SALT_BYTES]>().to_vec())
    }

    /// For a client that sends the password itself.
    pub fn accepts(&self, password: &str) -> bool {
        let derived =
            NonZero::new(self.iterations).map(|iterations| Verifier::derive(password, iterations, self.salt.clone()));
        derived.is_some_and(|derived| {
            constant_time::verify_slices_are_equal(&derived.stored_key, &self.stored_key).is_ok()
        })
    }

    fn derive(password: &str, iterations: NonZero<u32>, salt: Vec<u8>) -> Verifier {
        let prepared = saslprep(password).unwrap_or_else(|| password.to_owned());
        let mut salted = [0; digest::SHA256_OUTPUT_LEN];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, iterations, &salt, prepared.as_bytes(), &mut salted);
        let (stored_key, server_key) = (hash(&sign(&salted, b"Client Key")), sign(&salted, b"Server Key"));
        Verifier { iterations: iterations.get(), salt, stored_key, server_key }
    }

    pub fn parse(text: &str) -> Option<Verifier> {
        let ["SCRAM-SHA-256", iterations, salt, stored_key, server_key] =
            text.split(['$', ':']).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let key = |text| BASE64.decode(text).ok().filter(|key| key.len() == digest::SHA256_OUTPUT_LEN);
        let (iterations, salt) = (iterations.parse::<NonZero<u32>>().ok()?.get(), BASE64.decode(salt).ok()?);
        Some(Verifier { iterations, salt, stored_key: key(stored_key)?, server_key: key(server_key)? })
    }

    pub fn to_text(&self) -> String {
        let [salt, stored_key, server_key] =
            [&self.salt, &self.stored_key, &self.server_key].map(|bytes| BASE64.encode(bytes));
        format!("SCRAM-SHA-256${}:{salt}${stored_key}:{server_key}", self.iterations)
    }

    /// One for a user that doesn't exist. Like a real one, it has the same salt each time.
    pub fn decoy(&self, user: &str) -> Verifier {
        let mut salt = sign(&self.server_key, format!("salt of {user}").as_bytes());
        salt.truncate(self.salt.len());
        Verifier { salt, stored_key: vec![0; digest::SHA256_OUTPUT_LEN], ..self.clone() }
    }
}

/// Whether a login is tied to its TLS connection (RFC 5929), so that nobody in between can pass it on.
#[derive(Clone, Copy)]
pub enum Channel<'a> {
    Unbindable,
    Declined,
    /// With the hash of the server's certificate.
    Bound(&'a [u8]),
}

pub struct Exchange<'a> {
    verifier: &'a Verifier,
    /// What the client's last message must say before its proof.
    expected: String,
    client_first: String,
    pub challenge: String,
}

fn malformed() -> veer_expr::Error {
    error!(PROTOCOL_VIOLATION, "malformed SCRAM message")
}

impl Exchange<'_> {
    pub fn start<'a>(verifier: &'a Verifier, message: &[u8], channel: Channel) -> Result<Exchange<'a>> {
        let parts = str::from_utf8(message).ok().and_then(|message| message.split_once(",,"));
        let (flag, client_first) = parts.ok_or_else(malformed)?;
        let certificate_hash = match (flag, channel) {
            ("p=tls-server-end-point", Channel::Bound(hash)) => hash,
            ("n", Channel::Unbindable | Channel::Declined) | ("y", Channel::Unbindable) => &[],
            // The client could bind, and thinks that the server cannot: someone has removed the offer on its way.
            ("y", Channel::Declined) => {
                bail!(INVALID_AUTHORIZATION_SPECIFICATION, "SCRAM channel binding negotiation error")
            }
            _ => return Err(malformed()),
        };
        let binding = [flag.as_bytes(), b",,", certificate_hash].concat();
        let nonce = client_first.strip_prefix("n=").and_then(|rest| rest.split(',').nth(1)?.strip_prefix("r="));
        let nonce = format!("{}{}", nonce.ok_or_else(malformed)?, BASE64.encode(rand::random::<[u8; 18]>()));
        Ok(Exchange {
            verifier,
            expected: format!("c={},r={nonce}", BASE64.encode(binding)),
            client_first: client_first.to_owned(),
            challenge: format!("r={nonce},s={},i={}", BASE64.encode(&verifier.salt), verifier.iterations),
        })
    }

    /// The server's last message, if the client knows the password.
    pub fn finish(self, message: &[u8]) -> Result<Option<String>> {
        let parts = str::from_utf8(message).ok().and_then(|message| message.rsplit_once(",p="));
        let (said, proof) = parts.filter(|(said, _)| *said == self.expected).ok_or_else(malformed)?;
        let proof =
            BASE64.decode(proof).ok().filter(|proof| proof.len() == digest::SHA256_OUTPUT_LEN).ok_or_else(malformed)?;
        let transcript = format!("{},{},{said}", self.client_first, self.challenge);
        let signature = sign(&self.verifier.stored_key, transcript.as_bytes());
        let client_key: Vec<_> = proof.iter().zip(signature).map(|(a, b)| a ^ b).collect();
        let is_right = constant_time::verify_slices_are_equal(&hash(&client_key), &self.verifier.stored_key).is_ok();
        Ok(is_right.then(|| format!("v={}", BASE64.encode(sign(&self.verifier.server_key, transcript.as_bytes())))))
    }
}
