//! SET, and the names that SHOW and RESET take.

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result};

use super::Statement;
use super::statement::StatementParser;
use super::syntax::word;

impl StatementParser<'_> {
    fn setting(&mut self) -> Result<String> {
        let mut name = self.name()?;
        while self.parser.consume_token(&Token::Period) {
            name = format!("{name}.{}", self.name()?);
        }
        Ok(name.to_ascii_lowercase())
    }

    /// A setting that SQL has words of its own for.
    fn spelled_setting(&mut self, spellings: &[(&str, &'static str)]) -> Option<&'static str> {
        spellings.iter().find(|(words, _)| self.eat(words)).map(|(_, name)| *name)
    }

    pub fn setting_or_all(&mut self) -> Result<Option<String>> {
        let spellings = [
            ("time zone", "timezone"),
            ("transaction isolation level", "transaction_isolation"),
            ("session authorization", "session_authorization"),
        ];
        match self.spelled_setting(&spellings) {
            Some(name) => Ok(Some(name.to_owned())),
            None => (!self.eat("all")).then(|| self.setting()).transpose(),
        }
    }

    pub fn set(&mut self) -> Result<Statement> {
        if self.eat("session characteristics as transaction") {
            return Ok(Statement::SetSessionCharacteristics(self.modes()?));
        }
        let local = word(self.parser.peek_nth_token_ref(1)) != "authorization"
            && self.eat_any(&["local", "session"]) == Some("local");
        if let Some(words) = self.eat_any(&["transaction snapshot", "constraints"]) {
            return Err(Error::unsupported(format_args!("SET {}", words.to_uppercase())));
        }
        if self.eat("transaction") {
            return Ok(Statement::SetTransaction(self.modes()?));
        }
        let spellings = [
            ("time zone", "timezone"),
            ("schema", "search_path"),
            ("names", "client_encoding"),
            ("role", "role"),
            ("session authorization", "session_authorization"),
        ];
        let spelled = self.spelled_setting(&spellings);
        let name = spelled.map_or_else(|| self.setting(), |name| Ok(name.to_owned()))?;
        if !self.eat("to") && !self.eat_symbol("=") && spelled.is_none() {
            return Err(self.unexpected());
        }
        if self.eat("default") || spelled == Some("timezone") && self.eat("local") {
            return Ok(Statement::Set { name, value: None, local });
        }
        if spelled == Some("timezone") && self.eat("interval") {
            let value = Some(format!("INTERVAL '{}'", self.value()?));
            self.eat_any(&["hour to minute", "hour"]);
            return Ok(Statement::Set { name, value, local });
        }
        let mut values = Vec::new();
        while values.is_empty() || self.parser.consume_token(&Token::Comma) {
            let value = self.value()?;
            // This list holds names, so an item that isn't a plain one is quoted.
            let is_plain =
                !value.is_empty() && value.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
            values.push(if name == "search_path" && !is_plain {
                format!("\"{}\"", value.replace('"', "\"\""))
            } else {
                value
            });
        }
        Ok(Statement::Set { name, value: Some(values.join(", ")), local })
    }
}
