//! The search for a cheap join tree: exhaustive for a few relations, and greedy down to that few.

use foldhash::HashMap;

use super::graph::{Graph, Set, Tree, equated, members};
use crate::estimate::{Estimator, Spread, composite_key_correction, match_probability};
use crate::plan::{Join, Plan};

/// The exhaustive search takes 3 to the power of this many steps.
const MAX_EXHAUSTIVE: usize = 9;
/// Putting a row into a hash table costs this many lookups.
pub const BUILD_COST: f64 = 3.0;

pub(super) fn cheapest(graph: &Graph, estimator: &mut Estimator) -> Tree {
    let mut model = Model::new(graph, estimator);
    let mut parts: Vec<Tree> = (0..graph.relations.len()).map(Tree::Relation).collect();
    while parts.len() > MAX_EXHAUSTIVE {
        model.join_best_pair(&mut parts);
    }
    let splits = model.best_splits(&parts, false).or_else(|| model.best_splits(&parts, true));
    let splits = splits.expect("with cross joins, the written order is always possible");
    tree_for(splits.len() - 1, &splits, &mut parts.into_iter().map(Some).collect::<Vec<_>>())
}

fn tree_for(subset: usize, splits: &[usize], parts: &mut [Option<Tree>]) -> Tree {
    if subset.is_power_of_two() {
        return parts[subset.trailing_zeros() as usize].take().expect("each part is used once");
    }
    joined([splits[subset], subset ^ splits[subset]].map(|side| tree_for(side, splits, parts)))
}

fn joined(sides: [Tree; 2]) -> Tree {
    Tree::Join(sides[0].set() | sides[1].set(), Box::new(sides))
}

/// The rows of a set of relations, whatever the order in which they are joined.
struct Model<'a> {
    graph: &'a Graph,
    relation_rows: Vec<f64>,
    /// Each applies to the sets that hold all of its relations.
    factors: Vec<(Set, f64)>,
    classes: Vec<(Set, Vec<(usize, Spread)>)>,
    /// For each relation, those with which it shares a key.
    neighbours: Vec<Set>,
    /// The sides of the keys that are computed from several relations.
    wide_keys: Vec<[Set; 2]>,
    known_rows: HashMap<Set, f64>,
}

impl Model<'_> {
    fn new<'a>(graph: &'a Graph, estimator: &mut Estimator) -> Model<'a> {
        let plans: Vec<&Plan> = graph.relations.iter().map(|relation| &relation.plan).collect();
        let relation_rows: Vec<f64> = plans.iter().map(|plan| estimator.rows(plan)).collect();
        let mut factors = Vec::new();
        for (number, relation) in graph.relations.iter().enumerate() {
            let factor = relation.dependence.as_ref().map_or(relation_rows[number], |dependence| {
                let left = sources(&plans, dependence.needs);
                estimator.rows_per_left_row(&Join { left, right: relation.plan.clone(), ..dependence.join.clone() })
            });
            factors.push((1 << number, factor));
        }
        let mut neighbours = vec![0; plans.len()];
        let mut key_pairs: HashMap<[usize; 2], Vec<[Spread; 2]>> = HashMap::default();
        let mut link = |[(a, of_a), (b, of_b)]: [(usize, Spread); 2]| {
            neighbours[a] |= 1 << b;
            neighbours[b] |= 1 << a;
            key_pairs.entry([a.min(b), a.max(b)]).or_default().push([of_a, of_b]);
        };
        let mut classes = Vec::new();
        for class in &graph.classes {
            let mut members: Vec<_> =
                class.iter().map(|(owner, column)| (*owner, estimator.spread(plans[*owner], column))).collect();
            members.dedup_by_key(|(owner, _)| *owner);
            for (position, &member) in members.iter().enumerate() {
                members[..position].iter().for_each(|&other| link([other, member]));
            }
            classes.push((members.iter().fold(0, |set, (owner, _)| set | 1 << owner), members));
        }
        for condition in &graph.conditions {
            factors.push((condition.reads, estimator.selectivity(&condition.term, &plans)));
            let sides = equated(&condition.term).map(|sides| sides.map(|side| (graph.reads(side), side)));
            if let Some(sides) = sides.filter(|[a, b]| a.0 != b.0 && a.0.count_ones() == 1 && b.0.count_ones() == 1) {
                link(sides.map(|(set, side)| (set.trailing_zeros() as usize, estimator.spread_of(side, &plans))));
            }
        }
        let mut key_pairs: Vec<_> = key_pairs.into_iter().filter(|(_, keys)| keys.len() > 1).collect();
        key_pairs.sort_by_key(|(pair, _)| *pair);
        // Among three relations that share a composite key, two corrections are enough.
        let mut corrected: Vec<(Set, f64)> = Vec::new();
        for ([a, b], keys) in key_pairs {
            let correction = composite_key_correction(&keys, [relation_rows[a], relation_rows[b]]);
            let partners =
                |of: usize| corrected.iter().filter(|(set, _)| set >> of & 1 == 1).fold(0, |all, c| all | c.0);
            if partners(a) & partners(b) == 0 {
                corrected.push((1 << a | 1 << b, correction));
            }
        }
        factors.extend(corrected);
        let keys = graph.conditions.iter().filter_map(|condition| graph.key_sides(&condition.term));
        let wide_keys = keys.filter(|[a, b]| (a | b).count_ones() > 2).flat_map(|[a, b]| [[a, b], [b, a]]).collect();
        Model { graph, relation_rows, factors, classes, neighbours, wide_keys, known_rows: HashMap::default() }
    }

    fn rows(&mut self, set: Set) -> f64 {
        if set.count_ones() == 1 {
            return self.relation_rows[set.trailing_zeros() as usize];
        }
        *self.known_rows.entry(set).or_insert_with(|| {
            let factors = self.factors.iter().filter(|(needs, _)| needs & !set == 0).map(|(_, factor)| *factor);
            let classes =
                self.classes.iter().filter(|(owners, _)| (owners & set).count_ones() > 1).map(|(_, members)| {
                    let present = members.iter().filter(|(owner, _)| set >> owner & 1 == 1);
                    match_probability(&present.map(|(_, spread)| *spread).collect::<Vec<_>>())
                });
            // Logarithms, since the product of many tables' sizes overflows.
            factors.chain(classes).map(|factor| factor.max(1e-300).ln()).sum::<f64>().exp().clamp(1.0, 1e30)
        })
    }

    /// The cost of joining the two, or `None` if they may not or should not be joined in this order.
    fn join_cost(&mut self, left: Set, right: Set, allow_cross: bool) -> Option<f64> {
        let dependence = self.graph.dependence(right);
        if self.graph.dependence(left).is_some() || dependence.is_some_and(|dependence| dependence.needs & !left != 0) {
            return None;
        }
        let keyed = dependence.is_some()
            || members(right).any(|number| self.neighbours[number] & left != 0)
            || self.wide_keys.iter().any(|[a, b]| a & !left == 0 && b & !right == 0);
        let (left_rows, right_rows) = (self.rows(left), self.rows(right));
        let (small, large) = (left_rows.min(right_rows), left_rows.max(right_rows));
        if keyed {
            return Some(large + small * BUILD_COST + self.rows(left | right));
        }
        (allow_cross || small <= 1.0).then(|| small * large + self.rows(left | right))
    }

    /// Joins the two parts whose result is smallest beside the larger of them.
    fn join_best_pair(&mut self, parts: &mut Vec<Tree>) {
        let sets: Vec<Set> = parts.iter().map(Tree::set).collect();
        let mut best = |allow_cross: bool| {
            let pairs = (0..sets.len()).flat_map(|a| (0..sets.len()).map(move |b| (a, b))).filter(|(a, b)| a != b);
            let scored = pairs.filter_map(|(a, b)| {
                let cost = self.join_cost(sets[a], sets[b], allow_cross)?;
                let growth = self.rows(sets[a] | sets[b]) - self.rows(sets[a]).max(self.rows(sets[b]));
                Some((growth + cost * 0.01, a, b))
            });
            scored.min_by(|a, b| a.0.total_cmp(&b.0))
        };
        let (_, left, right) = best(false).or_else(|| best(true)).expect("some pair can always be joined");
        let later = parts.remove(left.max(right));
        let earlier = parts.remove(left.min(right));
        parts.push(joined(if left < right { [earlier, later] } else { [later, earlier] }));
    }

    /// For each subset of `parts`, the left side of its cheapest join.
    fn best_splits(&mut self, parts: &[Tree], allow_cross: bool) -> Option<Vec<usize>> {
        let count = 1 << parts.len();
        let (mut sets, mut costs, mut splits) = (vec![0; count], vec![f64::INFINITY; count], vec![0; count]);
        for subset in 1..count {
            sets[subset] = sets[subset & (subset - 1)] | parts[subset.trailing_zeros() as usize].set();
            if subset.is_power_of_two() {
                costs[subset] = 0.0;
            }
            let mut left = (subset - 1) & subset;
            while left != 0 {
                let inputs = costs[left] + costs[subset ^ left];
                if inputs < costs[subset]
                    && let Some(cost) = self.join_cost(sets[left], sets[subset ^ left], allow_cross)
                    && inputs + cost < costs[subset]
                {
                    (costs[subset], splits[subset]) = (inputs + cost, left);
                }
                left = (left - 1) & subset;
            }
        }
        costs[count - 1].is_finite().then_some(splits)
    }
}

/// A plan with the columns of all of `set`, for estimates only.
fn sources(plans: &[&Plan], set: Set) -> Plan {
    let cross = |a: Plan, b: Plan| a.join(crate::plan::JoinKind::Inner, &b, veer_expr::Expr::boolean(true));
    members(set).map(|number| plans[number].clone()).reduce(cross).unwrap_or_else(Plan::one_row)
}
