//! Passes over each way to start that some symmetry takes to an earlier one, or that is bound to fail.

use super::encode::Encoded;
use super::places::Map;
use super::start_filter::StartFilter;

#[derive(Clone, Default)]
pub struct Starts {
    /// For each draw, the index of each option among its `var`'s values.
    options: Vec<Vec<u16>>,
    /// For each map and each draw: the draw whose value comes there, and what each option becomes.
    images: Vec<Vec<(usize, Vec<u16>)>>,
    /// For each number of draws that have been made, the maps that may yet give an earlier start.
    open: Vec<Vec<usize>>,
    start_filter: StartFilter,
}

impl Starts {
    /// Each map must take every start to a start.
    pub fn new<'a>(encoded: &Encoded, maps: impl Iterator<Item = &'a Map>) -> Starts {
        let Some(start) = &encoded.start else { return Starts::default() };
        let draws = &start.draws;
        let image = |map: &Map, to: usize| {
            let from = draws.iter().position(|draw| map.to[draw.0] == to)?;
            let (var, options) = &draws[from];
            Some((from, options.iter().map(|&it| map.values[*var][it as usize]).collect()))
        };
        let images = maps.filter_map(|map| draws.iter().map(|draw| image(map, draw.0)).collect());
        let images: Vec<_> = images.collect();
        Starts {
            options: draws.iter().map(|draw| draw.1.clone()).collect(),
            open: vec![(0..images.len()).collect(); draws.len() + 1],
            images,
            start_filter: StartFilter::new(&encoded.circuit, start),
        }
    }

    /// Whether to go on from the draws up to `last`. It must have kept each shorter prefix last.
    pub fn keeps(&mut self, last: usize, drawn: &[f64]) -> bool {
        let Some([before, after]) = self.open.get_mut(last..last + 2) else { return true };
        after.clear();
        for &map in &*before {
            let known = self.images[map][..=last].iter().take_while(|image| image.0 <= last);
            let mut orders = known.enumerate().map(|(draw, (from, values))| {
                values[drawn[*from] as usize].cmp(&self.options[draw][drawn[draw] as usize])
            });
            match orders.find(|order| order.is_ne()) {
                Some(order) if order.is_lt() => return false,
                Some(_) => {}
                None => after.push(map),
            }
        }
        !self.start_filter.rules_out(last, drawn)
    }
}
