//! Joins as a set of relations and the conditions among them, free of any order.
//!
//! The right side of a left, semi, anti or mark join stays one relation. It may be joined, on the right, to any
//! set that holds the relations its condition reads, since `(A ⋈ B) ⟕ C` is `(A ⟕ C) ⋈ B` when that reads no B.

use foldhash::HashMap;
use veer_expr::{Attribute, Comparison, Expr, with_stack};

use crate::optimizer::rules::is_movable;
use crate::plan::{Join, JoinKind, Node, Plan};

/// One bit per relation.
pub(super) type Set = u128;

pub(super) struct Relation {
    pub plan: Plan,
    pub dependence: Option<Dependence>,
}

/// How a relation joins, where that is not by an inner join.
pub(super) struct Dependence {
    pub join: Join,
    pub needs: Set,
}

/// A condition other than an equality of two columns.
pub(super) struct Condition {
    pub term: Expr,
    pub reads: Set,
}

pub(super) enum Tree {
    Relation(usize),
    Join(Set, Box<[Tree; 2]>),
}

impl Tree {
    pub fn set(&self) -> Set {
        match self {
            Tree::Relation(number) => 1 << number,
            Tree::Join(set, _) => *set,
        }
    }
}

#[derive(Default)]
pub(super) struct Graph {
    pub relations: Vec<Relation>,
    /// Sets of columns that are all equal, each with its relation.
    pub classes: Vec<Vec<(usize, Attribute)>>,
    pub conditions: Vec<Condition>,
    /// Terms that must see no row that any join or other term rejects.
    last: Vec<Expr>,
    owners: HashMap<Attribute, usize>,
}

impl Graph {
    /// `None` unless `plan` is a join, or a filter on one.
    pub fn new(plan: &Plan) -> Option<Graph> {
        let (filter, root) = match plan.node() {
            Node::Filter { condition, input } => (condition.conjuncts(), input),
            _ => (&[][..], plan),
        };
        let Node::Join(join) = root.node() else {
            return None;
        };
        if !join.kind.is_reorderable() || root.node().expressions().iter().any(|expr| expr.is_volatile()) {
            return None;
        }
        let (mut graph, mut terms) = (Graph::default(), Vec::new());
        graph.add_join(join, &mut terms, Set::BITS as usize);
        terms.extend_from_slice(filter);
        graph.add_terms(terms);
        Some(graph)
    }

    /// Adds at most `room` relations, which is 2 or more.
    fn add_join(&mut self, join: &Join, terms: &mut Vec<Expr>, room: usize) {
        let first = self.relations.len();
        self.add(&join.left, terms, room - 1);
        if join.kind == JoinKind::Inner {
            self.add(&join.right, terms, room - (self.relations.len() - first));
            return terms.extend_from_slice(join.condition.conjuncts());
        }
        let whole_left = (first..self.relations.len()).fold(0, |set, number| set | 1 << number);
        let (test, mark) = match &join.kind {
            JoinKind::Mark { mark, test } => (test.clone(), Some(mark)),
            _ => (Expr::boolean(true), None),
        };
        let both = Expr::and([join.condition.clone(), test]);
        let needs = Some(self.reads(&both)).filter(|&reads| reads != 0 && is_movable(&both)).unwrap_or(whole_left);
        self.owners.extend(mark.map(|mark| (mark.clone(), self.relations.len())));
        self.add_relation(&join.right, Some(Dependence { join: join.clone(), needs }));
    }

    fn add(&mut self, plan: &Plan, terms: &mut Vec<Expr>, room: usize) {
        // Any other term that can fail must keep seeing just the rows that it sees now.
        let free = |join: &Join, term: &Expr| is_movable(term) || join.as_equality(term).is_some();
        with_stack(|| match plan.node() {
            Node::Join(join)
                if room >= 2
                    && join.kind.is_reorderable()
                    && !plan.node().expressions().iter().any(|expr| expr.is_volatile())
                    && (join.kind != JoinKind::Inner
                        || join.condition.conjuncts().iter().all(|term| free(join, term))) =>
            {
                self.add_join(join, terms, room);
            }
            Node::Filter { condition, input } if is_movable(condition) && matches!(input.node(), Node::Join(_)) => {
                self.add(input, terms, room);
                terms.extend_from_slice(condition.conjuncts());
            }
            _ => self.add_relation(plan, None),
        });
    }

    fn add_relation(&mut self, plan: &Plan, dependence: Option<Dependence>) {
        self.owners.extend(plan.columns().iter().map(|column| (column.clone(), self.relations.len())));
        self.relations.push(Relation { plan: plan.clone(), dependence });
    }

    pub fn reads(&self, expr: &Expr) -> Set {
        expr.attributes().iter().filter_map(|column| self.owners.get(column)).fold(0, |set, number| set | 1 << number)
    }

    fn add_terms(&mut self, terms: Vec<Expr>) {
        for term in terms {
            let reads = self.reads(&term);
            if let Some(pair) = self.as_class_pair(&term) {
                self.equate(pair);
            } else if is_movable(&term) && reads != 0 || self.key_sides(&term).is_some() {
                self.conditions.push(Condition { term, reads });
            } else {
                self.last.push(term);
            }
        }
    }

    fn is_inner(&self, set: Set) -> bool {
        set.count_ones() == 1 && self.relations[set.trailing_zeros() as usize].dependence.is_none()
    }

    /// The relations that the two sides of an equality read, if some order makes it the key of a join.
    pub fn key_sides(&self, term: &Expr) -> Option<[Set; 2]> {
        let [a, b] = equated(term).filter(|_| !term.is_volatile())?.map(|side| self.reads(side));
        let with_needs = |set: Set| {
            let needs = members(set).filter_map(|number| self.relations[number].dependence.as_ref());
            needs.fold(set, |set, dependence| set | dependence.needs)
        };
        (a != 0 && b != 0 && with_needs(a) & with_needs(b) == 0).then_some([a, b])
    }

    fn as_class_pair(&self, term: &Expr) -> Option<[(usize, Attribute); 2]> {
        let (a, Comparison::Eq, b) = term.as_comparison()? else {
            return None;
        };
        let [a, b] = [a, b].map(|side| {
            let column = side.as_attribute()?;
            Some((*self.owners.get(column).filter(|&&owner| self.is_inner(1 << owner))?, column.clone()))
        });
        Some([a?, b?]).filter(|[a, b]| a.0 != b.0)
    }

    fn equate(&mut self, pair: [(usize, Attribute); 2]) {
        let touched = self.classes.extract_if(.., |class| pair.iter().any(|member| class.contains(member)));
        let mut class: Vec<_> = touched.flatten().collect();
        class.extend(pair);
        class.sort();
        class.dedup();
        self.classes.push(class);
    }

    /// How `set` must be joined, if it is the lone right side of a join that is not inner.
    pub fn dependence(&self, set: Set) -> Option<&Dependence> {
        self.relations[set.trailing_zeros() as usize].dependence.as_ref().filter(|_| set.count_ones() == 1)
    }

    pub fn assemble(&self, tree: &Tree) -> Plan {
        self.plan_for(tree).filter(Expr::and(self.last.iter().cloned()))
    }

    fn plan_for(&self, tree: &Tree) -> Plan {
        let equal = |a: &Attribute, b: &Attribute| Expr::from(a).compare(Comparison::Eq, b.into());
        let set = tree.set();
        let within = self.conditions.iter().filter(|condition| condition.reads & !set == 0);
        let Tree::Join(_, sides) = tree else {
            let number = set.trailing_zeros() as usize;
            let mut terms = Vec::new();
            for class in &self.classes {
                let own: Vec<_> = class.iter().filter(|(owner, _)| *owner == number).collect();
                terms.extend(own.windows(2).map(|pair| equal(&pair[0].1, &pair[1].1)));
            }
            terms.extend(within.filter(|_| self.is_inner(set)).map(|condition| condition.term.clone()));
            return self.relations[number].plan.filter(Expr::and(terms));
        };
        // The sides of an inner join stay in written order, so that EXPLAIN's left and right are the user's.
        let mut sides = [&sides[0], &sides[1]];
        if self.dependence(sides[1].set()).is_none() {
            sides.sort_by_key(|side| side.set().trailing_zeros());
        }
        let [left, right] = sides.map(|side| with_stack(|| self.plan_for(side)));
        let [in_left, in_right] = sides.map(Tree::set);
        let pending = within.filter(|condition| condition.reads & !in_left != 0);
        if let Some(Dependence { join, .. }) = self.dependence(in_right) {
            let filter = Expr::and(pending.map(|condition| condition.term.clone()));
            return left.join(join.kind.clone(), &right, join.condition.clone()).filter(filter);
        }
        let keys = self.classes.iter().filter_map(|class| {
            let member = |side: Set| class.iter().find(|(owner, _)| side >> owner & 1 == 1).map(|(_, column)| column);
            Some(equal(member(in_left)?, member(in_right)?))
        });
        let others = pending.filter(|condition| condition.reads & !in_right != 0);
        left.join(JoinKind::Inner, &right, Expr::and(keys.chain(others.map(|condition| condition.term.clone()))))
    }
}

/// The two sides of an equality.
pub fn equated(term: &Expr) -> Option<[&Expr; 2]> {
    match term.as_comparison()? {
        (a, Comparison::Eq | Comparison::NotDistinct, b) if !a.is_constant() && !b.is_constant() => Some([a, b]),
        _ => None,
    }
}

pub(super) fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let number = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        number
    })
}
