//! Permutations of agents.

pub const MAX_AGENTS: usize = 16;

/// Four bits for each agent, which say where it goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Permutation(u64);

impl Permutation {
    pub const SAME: Permutation = Permutation(0xFEDC_BA98_7654_3210);

    /// Sends `agent` to `place`. The caller sees to it that the whole stays a permutation.
    pub fn with(self, agent: usize, place: usize) -> Permutation {
        Permutation(self.0 & !(15 << (4 * agent)) | (place as u64) << (4 * agent))
    }

    /// Exchanges `agent` with the next.
    pub fn swap(agent: usize) -> Permutation {
        Permutation::SAME.with(agent, agent + 1).with(agent + 1, agent)
    }

    pub fn rotation(agents: usize, by: usize) -> Permutation {
        (0..agents).fold(Permutation::SAME, |order, agent| order.with(agent, (agent + by) % agents))
    }

    pub fn of(self, agent: usize) -> usize {
        (self.0 >> (4 * agent) & 15) as usize
    }

    pub fn then(self, next: Permutation) -> Permutation {
        (0..MAX_AGENTS).fold(self, |order, agent| order.with(agent, next.of(self.of(agent))))
    }

    pub fn inverse(self) -> Permutation {
        (0..MAX_AGENTS).fold(self, |order, agent| order.with(self.of(agent), agent))
    }

    /// It as a product of swaps of neighbours: the arguments of [`Permutation::swap`], in turn.
    pub fn swaps(self) -> Vec<usize> {
        let mut places: [usize; MAX_AGENTS] = std::array::from_fn(|agent| self.of(agent));
        let mut swaps = Vec::new();
        while let Some(agent) = places.windows(2).position(|pair| pair[0] > pair[1]) {
            places.swap(agent, agent + 1);
            swaps.push(agent);
        }
        swaps
    }
}
