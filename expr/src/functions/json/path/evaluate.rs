//! Follows a path. In lax mode an array stands for its items, anything else for an array of itself, and what is
//! missing is no error.

use std::borrow::Cow;
use std::cell::Cell;

use super::datetime::{Datetime, SessionZone, unrecognized};
use super::item::Item;
use super::methods;
use super::object_ids::Document;
use crate::format::json_path::{LAST_LEVEL, Path, Step, Term, Test};
use crate::functions::json::Node;
use crate::functions::templates::StandardTemplate;
use crate::{Comparison, Error, Json, Numeric, Result, SqlState, bail, with_stack};

type Items<'a> = Vec<Item<'a>>;

#[derive(Clone, Copy)]
pub enum Variables<'a> {
    /// The members of one object.
    Members(&'a Json),
    /// Those of a PASSING clause.
    Passed(&'a [(String, Item<'static>)]),
}

/// What a path is applied to, and how.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub path: &'a Path,
    pub root: &'a Json,
    pub variables: Variables<'a>,
    pub session: SessionZone<'a>,
    /// Whether an error in the data is kept from being raised.
    pub silent: bool,
}

impl Query<'_> {
    /// Gives `false` if an error was silenced. `found` then has the items that came before it.
    pub fn collect(self, found: &mut Items<'static>) -> Result<bool> {
        let outcome = self.run(|scope| {
            let mut items = Vec::new();
            let outcome = scope.collect(&scope.run.query.path.root, &mut items);
            found.extend(items.into_iter().map(Item::into_owned));
            outcome
        });
        Ok(outcome?.is_some())
    }

    /// `None` if an error was silenced.
    pub fn exists(self) -> Result<Option<bool>> {
        self.run(|scope| scope.exists(&scope.run.query.path.root))
    }

    fn run<T>(self, work: impl FnOnce(Scope) -> Result<T>) -> Result<Option<T>> {
        let variables: Vec<_> = match self.variables {
            Variables::Members(object) => vec![Document::new(object, 1)],
            Variables::Passed(passed) => {
                let numbered = passed.iter().zip(1..);
                numbered.map(|((_, item), at)| Document::new(item.as_json().unwrap_or(&Json::Null), at)).collect()
            }
        };
        let run = Run {
            query: self,
            root: Document::new(self.root, 0),
            documents: Cell::new(1 + variables.len()),
            variables,
            has_hard_error: Cell::new(false),
        };
        let current = self.root.into();
        let on_mismatch = if self.path.strict { OnMismatch::Fail } else { OnMismatch::Skip };
        let outcome = work(Scope {
            run: &run,
            current: &current,
            document: &run.root,
            last: 0,
            on_mismatch,
            silent: self.silent,
        });
        if self.silent { run.silenced(outcome) } else { outcome.map(Some) }
    }
}

struct Run<'a> {
    query: Query<'a>,
    root: Document<'a>,
    variables: Vec<Document<'a>>,
    /// How many have been numbered.
    documents: Cell<usize>,
    /// Set by an error that is never silenced, though it has the SQLSTATE of one in the data: that of a bad template,
    /// or of a date that overflows in a cast.
    has_hard_error: Cell<bool>,
}

impl<'a> Run<'a> {
    /// `None` in place of an error in the data.
    fn silenced<T>(&self, result: Result<T>) -> Result<Option<T>> {
        let is_in_data = |error: &Error| error.state.code().starts_with("22") && !self.has_hard_error.get();
        match result {
            Err(error) if is_in_data(&error) => Ok(None),
            other => other.map(Some),
        }
    }

    fn variable(&self, name: &str) -> Result<(Item<'a>, &Document<'a>)> {
        match self.query.variables {
            Variables::Members(object) if let Some(Node::Tree(value)) = Node::Tree(object).member(name) => {
                Ok((value.into(), &self.variables[0]))
            }
            Variables::Passed(passed) if let Some(at) = passed.iter().position(|(own, _)| own == name) => {
                Ok((passed[at].1.borrowed(), &self.variables[at]))
            }
            _ => bail!(UNDEFINED_OBJECT, "could not find jsonpath variable \"{name}\""),
        }
    }
}

#[derive(Clone, Copy)]
struct Scope<'a> {
    run: &'a Run<'a>,
    current: &'a Item<'a>,
    /// The one that the items come from.
    document: &'a Document<'a>,
    last: i128,
    /// Even strict mode skips, in all that follows `.**`.
    on_mismatch: OnMismatch,
    /// Whether an error in the data will be dropped.
    silent: bool,
}

/// What a step does with an item that is not of the shape that it needs.
#[derive(Clone, Copy, PartialEq)]
enum OnMismatch {
    Fail,
    Skip,
}

impl OnMismatch {
    fn report(self, state: SqlState, what: &str) -> Result<()> {
        match self {
            OnMismatch::Fail => Err(Error::new(state, format!("jsonpath found no {what}"))),
            OnMismatch::Skip => Ok(()),
        }
    }
}

/// The items of an array, or else the item itself.
fn unwrap(item: Item<'_>) -> Items<'_> {
    match item {
        Item::Json(Cow::Borrowed(Json::Array(items))) => items.iter().map(Item::from).collect(),
        Item::Json(Cow::Owned(Json::Array(items))) => items.into_iter().map(Item::from).collect(),
        other => vec![other],
    }
}

fn single_number<'a>(items: &'a [Item], state: SqlState) -> Result<&'a Numeric> {
    match items {
        [only] if let Some(value) = only.as_number() => Ok(value),
        _ => Err(Error::new(state, "jsonpath operand is not a single numeric value")),
    }
}

fn children(json: &Json) -> Vec<&Json> {
    match json {
        Json::Array(items) => items.iter().collect(),
        Json::Object(members) => members.iter().map(|(_, value)| value).collect(),
        _ => Vec::new(),
    }
}

fn is_container(json: &Json) -> bool {
    matches!(json, Json::Array(_) | Json::Object(_))
}

fn descendants<'a>(json: &'a Json, least: usize, most: usize, found: &mut Items<'a>) {
    let mut pending = vec![(json, 0)];
    while let Some((json, depth)) = pending.pop() {
        let is_leaf = depth > 0 && !is_container(json);
        if depth >= least || least == LAST_LEVEL && is_leaf {
            found.push(json.into());
        }
        if depth < most {
            pending.extend(children(json).into_iter().rev().map(|child| (child, depth + 1)));
        }
    }
}

impl<'a> Scope<'a> {
    fn is_strict(self) -> bool {
        self.run.query.path.strict
    }

    /// In lax mode the first item settles it, whatever errors would follow.
    fn exists(self, term: &'a Term) -> Result<bool> {
        if let Term::Sign(_, operand) = term
            && !self.is_strict()
        {
            return Ok(self.unwrapped(operand)?.iter().any(|item| item.as_number().is_some()));
        }
        let mut found = Vec::new();
        let outcome = self.collect(term, &mut found);
        if self.is_strict() || found.is_empty() {
            outcome?;
        }
        Ok(!found.is_empty())
    }

    fn collect(self, term: &'a Term, found: &mut Items<'a>) -> Result<()> {
        with_stack(|| {
            let only = match term {
                Term::Root => self.run.query.root.into(),
                Term::Current => self.current.borrowed(),
                Term::Last => Numeric::from(self.last).into(),
                Term::Literal(json) => json.into(),
                Term::Variable(name) => self.run.variable(name)?.0,
                Term::Test(test) => self.test(test)?.map_or(Json::Null, Json::Bool).into(),
                Term::Arithmetic(symbol, operands) => {
                    let left = self.unwrapped(&operands[0])?;
                    let right = self.unwrapped(&operands[1])?;
                    let state = SqlState::SINGLETON_SQL_JSON_ITEM_REQUIRED;
                    let operation = match *symbol {
                        "+" => Numeric::add,
                        "-" => Numeric::sub,
                        "*" => Numeric::mul,
                        "/" => Numeric::div,
                        _ => Numeric::rem,
                    };
                    operation(single_number(&left, state)?, single_number(&right, state)?)?.into()
                }
                Term::Sign(negates, operand) => {
                    for item in self.unwrapped(operand)? {
                        let Some(value) = item.as_number() else {
                            bail!(SQL_JSON_NUMBER_NOT_FOUND, "operand of unary jsonpath operator is not a number");
                        };
                        found.push(if *negates { value.negated().into() } else { item });
                    }
                    return Ok(());
                }
                Term::Access(..) => return self.access(term, found),
            };
            found.push(only);
            Ok(())
        })
    }

    fn unwrapped(self, term: &'a Term) -> Result<Items<'a>> {
        let mut items = Vec::new();
        self.collect(term, &mut items)?;
        Ok(if self.is_strict() { items } else { items.into_iter().flat_map(unwrap).collect() })
    }

    /// `term` is a chain of steps.
    fn access(mut self, mut term: &'a Term, found: &mut Items<'a>) -> Result<()> {
        let mut steps = Vec::new();
        while let Term::Access(base, step) = term {
            steps.push(step);
            term = base;
        }
        steps.reverse();
        match term {
            Term::Root => self.document = &self.run.root,
            Term::Variable(name) => self.document = self.run.variable(name)?.1,
            _ => {}
        }
        let mut items = Vec::new();
        let outcome = self.collect(term, &mut items);
        for item in items {
            self.follow(&steps, item, found)?;
        }
        outcome
    }

    /// Takes each item through all the steps before the next is looked for, which decides what precedes an error.
    fn follow(self, steps: &[&'a Step], item: Item<'a>, found: &mut Items<'a>) -> Result<()> {
        let Some((&step, rest)) = steps.split_first() else {
            found.push(item);
            return Ok(());
        };
        if let Item::Json(Cow::Owned(made)) = &item
            && is_container(made)
        {
            let document = Document::new(made, self.run.documents.get().saturating_sub(1));
            let mut parts = Vec::new();
            let outcome = Scope { document: &document, ..self }.follow(steps, made.into(), &mut parts);
            found.extend(parts.into_iter().map(|part| -> Item<'a> { part.into_owned() }));
            return outcome;
        }
        let descends = matches!(step, Step::Descendants(..));
        let takes_arrays =
            descends || matches!(step, Step::Items | Step::Subscripts(_) | Step::Method("type" | "size"));
        let later = if descends { Scope { on_mismatch: OnMismatch::Skip, ..self } } else { self };
        for item in if takes_arrays || self.is_strict() { vec![item] } else { unwrap(item) } {
            crate::interrupt::point();
            // PostgreSQL forgets a silent error in the container that `.**` starts with.
            let mut forgives =
                self.silent && matches!(step, Step::Descendants(0, _)) && item.as_json().is_some_and(is_container);
            let mut parts = Vec::new();
            let outcome = self.step(step, item, &mut parts);
            for part in parts {
                if matches!(step, Step::Method("keyvalue")) {
                    self.run.documents.update(|count| count + 1);
                }
                let followed = with_stack(|| later.follow(rest, part, found));
                if std::mem::take(&mut forgives) {
                    self.run.silenced(followed)?;
                } else {
                    followed?;
                }
            }
            outcome?;
        }
        Ok(())
    }

    /// An array or an object comes here borrowed.
    fn step(self, step: &'a Step, item: Item<'a>, found: &mut Items<'a>) -> Result<()> {
        let json = if let Item::Json(Cow::Borrowed(json)) = item { Some(json) } else { None };
        match (step, json) {
            (Step::Member(key), _) => match json.and_then(|json| Node::Tree(json).member(key)) {
                Some(Node::Tree(value)) => found.push(value.into()),
                _ => self.on_mismatch.report(SqlState::SQL_JSON_MEMBER_NOT_FOUND, &format!("key \"{key}\""))?,
            },
            (Step::Members, Some(Json::Object(members))) => found.extend(members.iter().map(|(_, it)| Item::from(it))),
            (Step::Members, _) => self.on_mismatch.report(SqlState::SQL_JSON_OBJECT_NOT_FOUND, "object")?,
            (Step::Items | Step::Subscripts(_) | Step::Method("size"), _)
                if self.is_strict() && item.kind() != "array" =>
            {
                self.on_mismatch.report(SqlState::SQL_JSON_ARRAY_NOT_FOUND, "array")?;
            }
            (Step::Items, _) => found.extend(unwrap(item)),
            (Step::Subscripts(ranges), Some(Json::Array(items))) => {
                self.subscripts(ranges, items.len(), |at| found.push((&items[at]).into()))?;
            }
            (Step::Subscripts(ranges), _) => self.subscripts(ranges, 1, |_| found.push(item.clone()))?,
            (&Step::Descendants(least, most), Some(json)) => descendants(json, least, most, found),
            (&Step::Descendants(least, _), None) => found.extend((least == 0).then_some(item)),
            (Step::Filter(test), _) => {
                if (Scope { current: &item, ..self }).test(test)? == Some(true) {
                    found.push(item);
                }
            }
            (Step::Method("keyvalue"), Some(object @ Json::Object(members))) => {
                let id = Json::Number(self.document.id_of(object));
                for (key, value) in members {
                    value.check_depth(1)?;
                    let pair = [("id", id.clone()), ("key", Json::String(key.clone())), ("value", value.clone())];
                    found.push(Json::object(pair.map(|(name, value)| (name.to_owned(), value)).into()).into());
                }
            }
            (Step::Method("keyvalue"), _) => {
                bail!(SQL_JSON_OBJECT_NOT_FOUND, "jsonpath item method .keyvalue() needs an object")
            }
            (Step::Method(name), _) => found.push(methods::plain(name, &item)?.into()),
            (Step::Decimal(modifiers), _) => found.push(methods::decimal(&item, modifiers)?.into()),
            (Step::Datetime(template), _) => found.push(Item::Datetime(self.datetime(&item, template.as_deref())?)),
            (Step::DatetimeAs(ty, precision), _) => {
                let datetime = methods::datetime_as(*ty, &item, precision.as_ref(), self.run.query.session);
                if datetime.as_ref().is_err_and(|error| error.state == SqlState::DATETIME_FIELD_OVERFLOW) {
                    self.run.has_hard_error.set(true);
                }
                found.push(Item::Datetime(datetime?));
            }
        }
        Ok(())
    }

    /// Calls `take` with each chosen position in an array of that length.
    fn subscripts(self, ranges: &'a [(Term, Option<Term>)], length: usize, mut take: impl FnMut(usize)) -> Result<()> {
        let scope = Scope { last: length as i128 - 1, ..self };
        let index = |term| {
            let index = single_number(&scope.unwrapped(term)?, SqlState::INVALID_SQL_JSON_SUBSCRIPT)?.to_f64() as i128;
            if i32::try_from(index).is_err() {
                bail!(INVALID_SQL_JSON_SUBSCRIPT, "jsonpath array subscript is out of integer range");
            }
            Ok(index)
        };
        for (first, last) in ranges {
            let first = index(first)?;
            let last = last.as_ref().map_or(Ok(first), index)?;
            if first < 0 || first > last || last > scope.last {
                self.on_mismatch.report(SqlState::INVALID_SQL_JSON_SUBSCRIPT, "such subscript")?;
            }
            for at in first.max(0)..=last.min(scope.last) {
                take(at as usize);
            }
        }
        Ok(())
    }

    fn datetime(self, item: &Item, template: Option<&str>) -> Result<Datetime> {
        let text = methods::datetime_text("datetime", item)?;
        let env = self.run.query.session.env;
        let Some(template) = template else {
            return Datetime::read_iso(text, env).ok_or_else(|| unrecognized("datetime", text));
        };
        let template = StandardTemplate::new(template).inspect_err(|_| self.run.has_hard_error.set(true))?;
        Datetime::read(text, &template, env)
    }

    /// `None` is unknown.
    fn test(mut self, test: &'a Test) -> Result<Option<bool>> {
        self.silent = true;
        let items = |term| self.run.silenced(self.unwrapped(term));
        match test {
            Test::And(both) | Test::Or(both) => {
                let decisive = Some(matches!(test, Test::Or(_)));
                let first = with_stack(|| self.test(&both[0]))?;
                if first == decisive {
                    return Ok(decisive);
                }
                let second = with_stack(|| self.test(&both[1]))?;
                Ok(if second == decisive { decisive } else { first.and(second) })
            }
            Test::Not(test) => Ok(with_stack(|| self.test(test))?.map(|truth| !truth)),
            Test::IsUnknown(test) => Ok(Some(with_stack(|| self.test(test))?.is_none())),
            Test::Exists(term) => self.run.silenced(self.exists(term)),
            Test::Compare(left, comparison, right) => {
                let Some(left) = items(left)? else { return Ok(None) };
                let Some(right) = items(right)? else { return Ok(None) };
                let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
                self.any(pairs.map(|(a, b)| self.compare(a, *comparison, b)))
            }
            Test::StartsWith(left, right) => {
                let Some(left) = items(left)? else { return Ok(None) };
                let mut prefixes = Vec::new();
                self.collect(right, &mut prefixes)?;
                let prefix = prefixes.first().and_then(Item::as_string);
                self.any(left.iter().map(|item| Ok(item.as_string().zip(prefix).map(|(a, b)| a.starts_with(b)))))
            }
            Test::Matches(term, regex) => {
                let Some(items) = items(term)? else { return Ok(None) };
                let matches = |text: &str| regex.pattern.with(regex.flags)?.is_match(text.as_bytes());
                self.any(items.iter().map(|item| item.as_string().map(matches).transpose()))
            }
        }
    }

    /// Lax mode stops at the first result that is true, and strict mode at the first that is unknown.
    fn any(self, results: impl Iterator<Item = Result<Option<bool>>>) -> Result<Option<bool>> {
        let decisive = if self.is_strict() { None } else { Some(true) };
        let mut outcome = Some(false);
        for result in results {
            crate::interrupt::point();
            match result? {
                result if result == decisive => return Ok(decisive),
                Some(false) => {}
                other => outcome = other,
            }
        }
        Ok(outcome)
    }

    fn compare(self, a: &Item, comparison: Comparison, b: &Item) -> Result<Option<bool>> {
        let ordering = match (a, b) {
            (Item::Datetime(a), Item::Datetime(b)) => a.compare(*b, self.run.query.session)?,
            _ if a.kind() != b.kind() => {
                return Ok((a.kind() == "null" || b.kind() == "null").then_some(comparison == Comparison::Ne));
            }
            (Item::Json(a), Item::Json(b)) if !is_container(a) => Some(a.cmp(b)),
            _ => None,
        };
        Ok(ordering.map(|ordering| comparison.holds(ordering)))
    }
}
