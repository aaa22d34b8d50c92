//! What all parts of the tree are made of.

use std::ops::Deref;

use veer_expr::{drop_with_stack, with_stack};

/// A range of the text, in characters counted from 1. All spans are equal, so trees compare by their content.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl PartialEq for Span {
    fn eq(&self, _: &Span) -> bool {
        true
    }
}

/// A boxed part of the tree. Every recursion passes through one, so a tree of any depth is safe to compare and drop.
pub struct Node<T> {
    /// Absent only while it is dropped.
    content: Option<Box<T>>,
    pub span: Span,
}

impl<T> Node<T> {
    pub fn new(content: T, span: Span) -> Node<T> {
        Node { content: Some(Box::new(content)), span }
    }

    pub fn get(&self) -> &T {
        self.content.as_ref().expect("a node has content until it is dropped")
    }

    pub fn into_inner(mut self) -> T {
        *self.content.take().expect("a node has content until it is dropped")
    }
}

impl<T> Deref for Node<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.get()
    }
}

impl<T: PartialEq> PartialEq for Node<T> {
    fn eq(&self, other: &Node<T>) -> bool {
        with_stack(|| self.content == other.content)
    }
}

impl<T> Drop for Node<T> {
    fn drop(&mut self) {
        drop_with_stack(|| self.content = None);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ident {
    /// In lower case, unless it is quoted.
    pub value: String,
    pub is_quoted: bool,
    pub span: Span,
}

impl Ident {
    /// A name that the text implies. It counts as quoted, since it may be a keyword.
    pub fn implied(value: &str, span: Span) -> Ident {
        Ident { value: value.to_owned(), is_quoted: true, span }
    }
}

/// One or more parts with dots between them.
#[derive(Clone, Debug, PartialEq)]
pub struct Name(pub Vec<Ident>);

impl Name {
    pub fn last(&self) -> &Ident {
        &self.0[self.0.len() - 1]
    }

    pub fn position(&self) -> usize {
        self.0[0].span.start
    }

    pub fn span(&self) -> std::ops::Range<usize> {
        self.position()..self.last().span.end
    }
}

impl Deref for Name {
    type Target = [Ident];

    fn deref(&self) -> &[Ident] {
        &self.0
    }
}
