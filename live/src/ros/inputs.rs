//! The topics that the gate listens to.

use wai_ros::{Endpoint, Id, Node, Sample, Subscription};

use super::effects::Effects;
use super::needs::{Need, Phase, Role};
use crate::Error;

/// How many messages of a topic can wait, and how many that may be large.
const DEPTH: usize = 4096;
const DEPTH_IF_LARGE: usize = 64;

pub(super) struct Input {
    pub need: Need,
    /// As declared, or else as the first publisher has it.
    pub type_name: Option<String>,
    pub publishers: Vec<Endpoint>,
    /// Publishers whose type has the same name and another definition.
    pub misfits: Vec<Id>,
    /// Why a type that was taken from the graph cannot be listened to.
    pub fault: Option<wai_ros::Error>,
    subscription: Option<Subscription>,
}

#[derive(Default)]
pub(super) struct Inputs {
    /// The order changes only with the rules.
    pub all: Vec<Input>,
}

/// Which messages are to go on waiting.
#[derive(Clone, Copy)]
pub(super) struct Readiness {
    pub has_time: bool,
    /// An old latched message must not end a halt, so one that could waits for the halt to end.
    pub is_halted: bool,
    /// Only what may be a stop is still wanted.
    pub is_closing: bool,
}

/// What has become of the publishers.
#[derive(Default)]
pub(super) struct News {
    pub has_changed: bool,
    /// Whether there is a new latch to listen to.
    pub has_new_latch: bool,
}

impl Inputs {
    /// A subscription that is still needed is kept, with the messages that wait in it.
    pub fn adapt(&mut self, needs: Vec<Need>) {
        let mut old = std::mem::take(&mut self.all);
        for need in needs {
            let is_same = |input: &mut Input| {
                input.need.topic == need.topic
                    && (need.type_name.is_none() || input.type_name == need.type_name)
            };
            let kept = old.extract_if(.., is_same).next();
            let (known, mut subscription) =
                kept.map(|it| (it.type_name, it.subscription)).unwrap_or_default();
            subscription
                .iter_mut()
                .filter(|_| need.is_order)
                .for_each(Subscription::forget_latches);
            let (type_name, (publishers, misfits, fault)) =
                (need.type_name.clone().or(known), Default::default());
            self.all.push(Input { need, type_name, publishers, misfits, fault, subscription });
        }
    }

    /// Fits the readers to the publishers.
    pub fn wire(&mut self, node: &Node, phase: Phase) -> Result<News, Error> {
        let mut news = News::default();
        for input in &mut self.all {
            let Input { need, type_name, publishers, .. } = input;
            let before = std::mem::replace(publishers, node.publishers(&need.topic)?);
            let is_new = |it: &Endpoint| before.iter().all(|old| old.id != it.id);
            news.has_changed |= before.len() != publishers.len() || publishers.iter().any(is_new);
            news.has_new_latch |=
                !need.is_order && publishers.iter().any(|it| it.delivery.is_latched && is_new(it));
            *type_name = type_name.take().or_else(|| Some(publishers.first()?.type_name.clone()));
            match input.listen(node, phase) {
                Err(error) if input.need.type_name.is_some() => return Err(error.into()),
                result => input.fault = result.err(),
            }
        }
        Ok(news)
    }

    /// Whether a stop may be on its way: nobody is seen to publish an input on which one message
    /// matters, or a latch on it has not arrived.
    pub fn await_latch(&mut self) -> bool {
        self.all.iter_mut().filter(|input| input.need.is_momentous).any(|input| {
            let Input { publishers, subscription, .. } = input;
            let mut latches = publishers.iter().filter(|it| it.delivery.is_latched);
            publishers.is_empty()
                || latches.any(|it| !subscription.as_mut().is_some_and(|own| own.has_heard(it.id)))
        })
    }

    pub fn may_resume_from_latch(&self) -> bool {
        self.all.iter().any(|input| {
            input.need.effects.has(Effects::RESUMES)
                && input.subscription.as_ref().is_some_and(Subscription::hears_latches)
        })
    }

    pub fn poll(&self) {
        self.all
            .iter()
            .filter_map(|input| input.subscription.as_ref())
            .for_each(Subscription::poll);
    }

    /// The message that came first, with the index of its input, unless it came after `until`.
    pub fn take(&mut self, readiness: Readiness, until: i64) -> Option<(usize, Sample)> {
        let arrivals = self.all.iter_mut().enumerate().filter_map(|(index, input)| {
            let is_wanted = (readiness.has_time || matches!(input.need.role, Role::Clock))
                && (input.need.is_momentous || !readiness.is_closing);
            let into_latches = !(readiness.is_halted && input.need.effects.has(Effects::RESUMES));
            let subscription = input.subscription.as_mut().filter(|_| is_wanted)?;
            Some((subscription.next_arrival(into_latches)?, index))
        });
        let (_, index) = arrivals.min().filter(|&(arrival, _)| arrival <= until)?;
        Some((index, self.all[index].subscription.as_mut()?.take()?))
    }
}

impl Input {
    fn listen(&mut self, node: &Node, phase: Phase) -> Result<(), wai_ros::Error> {
        let (Some(type_name), need) = (&self.type_name, &self.need) else { return Ok(()) };
        let fitting = || self.publishers.iter().filter(|it| it.type_name == *type_name);
        let offers = Vec::from_iter(fitting().map(|it| it.delivery));
        let depth = if need.may_be_large { DEPTH_IF_LARGE } else { DEPTH };
        self.subscription
            .get_or_insert_with(|| {
                Subscription::new(&need.topic, type_name, depth, need.may_be_large)
            })
            .request(node, &need.readers(&offers, phase))?;
        let own = node.subscribers(&need.topic)?.into_iter().find(|it| it.node == node.name);
        let misfits = fitting().filter(|it| own.as_ref().is_some_and(|own| is_redefined(own, it)));
        self.misfits = misfits.map(|it| it.id).collect();
        Ok(())
    }
}

/// Whether their types are known to differ in their definitions.
pub(super) fn is_redefined(own: &Endpoint, other: &Endpoint) -> bool {
    own.type_hash.zip(other.type_hash).is_some_and(|(own, other)| own != other)
}
