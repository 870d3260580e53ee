//! Local searches in the unit cube. Each goes on until it stalls, or until `cost` gives `None`.

use fastrand::Rng;

use crate::space::Point;

const LEAST_STEP: f64 = 1e-7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// One input at a time, which wastes little on inputs that do not matter.
    Sweep,
    /// A (1+1)-CMA-ES, which learns slanted valleys and steps over small ridges.
    Evolve,
}

pub(crate) struct Descent<F> {
    pub point: Point,
    pub value: f64,
    pub cost: F,
}

impl<F: FnMut(&[f64]) -> Option<f64>> Descent<F> {
    pub fn run(&mut self, method: Method, step: f64, rng: &mut Rng) -> Option<()> {
        match method {
            Method::Sweep => self.sweep(step, rng),
            Method::Evolve => self.evolve(step, rng),
        }?;
        loop {
            let before = self.value;
            (0..self.point.len()).try_for_each(|axis| self.centre(axis))?;
            if self.has_stalled(before) {
                return Some(());
            }
        }
    }

    /// A controller that rounds its answers makes terraces, and the next one down tends to lie
    /// in the middle of this one.
    fn centre(&mut self, axis: usize) -> Option<()> {
        let (start, level) = (self.point[axis], self.value);
        let mut middle = 0.0;
        for edge in [0.0, 1.0] {
            let (mut inside, mut outside) = (start, edge);
            let mut x = start + 1e-3 * (edge - start);
            for halving in 0..9 {
                if self.attempt_along(axis, x)? <= level {
                    inside = x;
                } else if halving == 0 {
                    break;
                } else {
                    outside = x;
                }
                x = if inside == x && outside == edge && halving < 3 {
                    start + 8.0 * (x - start)
                } else {
                    inside.midpoint(outside)
                };
            }
            middle += inside / 2.0;
        }
        if self.attempt_along(axis, middle)? <= self.value {
            self.point[axis] = middle;
        }
        Some(())
    }

    /// Moves there if it is better, and gives the cost.
    fn attempt(&mut self, mut point: Point) -> Option<f64> {
        point.iter_mut().for_each(|x| *x = x.clamp(0.0, 1.0));
        let value = if point == self.point { self.value } else { (self.cost)(&point)? };
        if value < self.value {
            (self.point, self.value) = (point, value);
        }
        Some(value)
    }

    fn attempt_along(&mut self, axis: usize, x: f64) -> Option<f64> {
        let mut point = self.point.clone();
        point[axis] = x;
        self.attempt(point)
    }

    /// Whether the gain since `before` is too small to reach zero in any useful time.
    fn has_stalled(&self, before: f64) -> bool {
        before - self.value <= 0.002 * self.value.abs() || !self.value.is_finite()
    }

    fn sweep(&mut self, step: f64, rng: &mut Rng) -> Option<()> {
        let mut steps = vec![step; self.point.len()];
        let (mut axes, mut stalls): (Vec<_>, _) = ((0..steps.len()).collect(), 0);
        while stalls < 3 {
            let (before, start) = (self.value, self.point.clone());
            rng.shuffle(&mut axes);
            for &axis in &axes {
                // An input that made no difference is tried again only when the others stall.
                if steps[axis] != 0.0 || stalls > 0 {
                    let step = if steps[axis] == 0.0 { rng.f64() - 0.5 } else { steps[axis] };
                    steps[axis] = self.line(axis, step)?;
                }
            }
            let stride: Point =
                self.point.iter().zip(&start).map(|(now, then)| now - then).collect();
            loop {
                let value = self.value;
                if self.attempt(self.point.iter().zip(&stride).map(|(x, by)| x + by).collect())?
                    >= value
                {
                    break;
                }
            }
            stalls = if self.has_stalled(before) { stalls + 1 } else { 0 };
        }
        Some(())
    }

    /// Brackets the least cost along one axis, tries the parabola's vertex and gives the next step.
    fn line(&mut self, axis: usize, mut step: f64) -> Option<f64> {
        let mut middle = (self.point[axis], self.value);
        let at = |this: &mut Self, x: f64| Some((x.clamp(0.0, 1.0), this.attempt_along(axis, x)?));
        let mut ahead = at(self, middle.0 + step)?;
        let mut behind = middle;
        if ahead.1 >= middle.1 {
            (behind, step) = (ahead, -step);
            ahead = at(self, middle.0 + step)?;
        }
        while ahead.1 < middle.1 {
            (behind, middle, step) = (middle, ahead, 2.0 * step);
            ahead = at(self, middle.0 + step)?;
        }
        if ahead.1 == middle.1 && behind.1 == middle.1 {
            return Some(0.0);
        }
        let [(a, rise_a), (b, rise_b)] = [behind, ahead].map(|(x, y)| (x - middle.0, y - middle.1));
        let shift = 0.5 * (a * a * rise_b - b * b * rise_a) / (a * rise_b - b * rise_a);
        if shift.is_finite() {
            self.attempt_along(axis, middle.0 + shift)?;
        }
        Some((0.3 * step.abs()).max(LEAST_STEP).copysign(step))
    }

    /// With the constants and the Cholesky update of Igel, Suttorp and Hansen.
    fn evolve(&mut self, mut step: f64, rng: &mut Rng) -> Option<()> {
        const WANTED_RATE: f64 = 2.0 / 11.0;
        let n = self.point.len();
        let (damping, learning) = (1.0 + n as f64 / 2.0, 2.0 / ((n * n) as f64 + 6.0));
        let mut shape: Vec<Point> =
            (0..n).map(|row| (0..n).map(|column| f64::from(row == column)).collect()).collect();
        let mut rate = WANTED_RATE;
        loop {
            let before = self.value;
            for _ in 0..20 + 6 * n {
                let normal: Point = (0..n).map(|_| gaussian(rng)).collect();
                let shaped: Point = shape.iter().map(|row| dot(row, &normal)).collect();
                let value = self.value;
                let found = self.attempt(
                    self.point.iter().zip(&shaped).map(|(x, by)| x + step * by).collect(),
                )?;
                // A tie is a plateau, which only a longer step can leave.
                rate += (f64::from(found <= value) - rate) / 12.0;
                step =
                    (step * ((rate - WANTED_RATE) / (1.0 - WANTED_RATE) / damping).exp()).min(0.5);
                if found < value && rate < 0.44 {
                    let (kept, length) = ((1.0 - learning).sqrt(), dot(&normal, &normal));
                    let added =
                        kept / length * ((1.0 + learning * length / (1.0 - learning)).sqrt() - 1.0);
                    for (row, by) in shape.iter_mut().zip(&shaped) {
                        row.iter_mut()
                            .zip(&normal)
                            .for_each(|(cell, z)| *cell = kept * *cell + added * by * z);
                    }
                }
            }
            if self.has_stalled(before) {
                return Some(());
            }
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn gaussian(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}
