//! The numbers that decide a query. 0 is always the simplest choice, so smaller numbers give a smaller query.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

pub struct Choices {
    /// Without it, whatever lies past the end of `made` is 0.
    random: Option<StdRng>,
    made: Vec<usize>,
    used: usize,
}

impl Choices {
    pub fn random(seed: u64) -> Choices {
        Choices { random: Some(StdRng::seed_from_u64(seed)), made: Vec::new(), used: 0 }
    }

    pub fn replay(made: Vec<usize>) -> Choices {
        Choices { random: None, made, used: 0 }
    }

    pub fn into_made(mut self) -> Vec<usize> {
        self.made.truncate(self.used);
        self.made
    }

    pub fn below(&mut self, count: usize) -> usize {
        if self.used == self.made.len() {
            self.made.push(self.random.as_mut().map_or(0, |random| random.random_range(0..count)));
        }
        let choice = &mut self.made[self.used];
        *choice %= count;
        self.used += 1;
        *choice
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) >= 100 - percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}
