//! The start-up, and keeping the node's topics in step with the rules and the graph.

use std::thread;
use std::time::{Duration, Instant};

use wai_gate::Fallback;
use wai_ros::Node;

use super::RosGate;
use crate::Error;
use crate::health::{Level, Notice};
use crate::judge::{Origin, Outlet};
use crate::ros::log::Described;
use crate::ros::needs::{self, Phase};
use crate::ros::{latency, survey};
use crate::session::Session;

/// How often the publishers and the readers are looked at, even if the middleware has told of nothing.
const WIRING_PERIOD: Duration = Duration::from_secs(1);

impl RosGate<'_> {
    /// Fits the node's topics to the rules and to the graph, and moves the start-up on.
    pub(super) fn follow_graph(&mut self) -> Result<(), Error> {
        let is_rewired = std::mem::take(&mut self.outputs.is_rewired);
        if is_rewired {
            self.take_up_rules()?;
        }
        let (before, instant) = (self.phase, Instant::now());
        if instant >= self.started + self.discovery_time / 2 {
            self.phase = self.phase.max(Phase::Listening);
        }
        let is_due = self.phase < Phase::Open && instant >= self.opens_at;
        let has_news = self.node.has_graph_changed()? || is_rewired || self.phase != before;
        if has_news || is_due || instant >= self.wired_at + WIRING_PERIOD && self.wire()? {
            self.survey()?;
        }
        // Discovery is slow while others still wait for a gate that was killed.
        if is_due && instant >= self.opens_at && self.inputs.await_latch() {
            self.open_no_sooner(instant + self.discovery_time / 20);
        }
        if self.phase < Phase::Open && instant >= self.opens_at {
            self.phase = Phase::Open;
            self.survey()?;
            let Node { name, domain, distribution, middleware, .. } = self.node;
            let distribution = distribution.name();
            let message =
                format!("{name} is on domain {domain}, with {distribution} and {middleware}");
            self.session.judge.health.tell(Notice::new(Level::Info, "ready", "", message));
            self.tick()?;
        }
        Ok(())
    }

    fn take_up_rules(&mut self) -> Result<(), Error> {
        let Session { judge, settings, .. } = &mut self.session;
        let gates = judge.lasting_gates().into_iter().flat_map(|(_, gates)| gates.skip(1));
        let old = Vec::from_iter(gates.map(|live| live.gate.program().clone()));
        self.inputs.adapt(needs::of_rules(&judge.rules, &old, settings, &self.node.name));
        self.described = Described::default();
        self.services.show(&judge.rules.constants);
        // If there is no thread to be had, pages come in as they are touched.
        drop(thread::Builder::new().spawn(latency::commit_memory));
        if self.began.is_none() {
            self.send_first_fallbacks()?;
        }
        Ok(())
    }

    /// The judge has no time yet, so these come from a gate that is made for the purpose. It lacks
    /// the saved `var`s, so a fallback that reads one waits.
    fn send_first_fallbacks(&mut self) -> Result<(), Error> {
        let (rules, outputs) = (&self.session.judge.rules, &mut self.outputs);
        let (mut gate, time) = (rules.monitor.start()?, outputs.stamp());
        let refused = |error: wai::FeedError| Error::Refused(error.to_string());
        gate.gate.advance(time, |_| {}).map_err(refused)?;
        let send = |Fallback { action, record, .. }: Fallback<'_>| {
            let mut reads_var = false;
            if let Some(data) = &rules.program.behaviour(action).fallback {
                let vars = |expr| &rules.program.exprs.facts(expr).vars;
                data.for_each_expr(&mut |expr| reads_var |= !vars(expr).is_empty());
            }
            if let Some(record) = record.filter(|_| !reads_var) {
                outputs.release(action, record, Origin::Fallback);
            }
        };
        gate.fallbacks(time, send).map_err(refused)
    }

    /// Says whether the graph has changed after all.
    fn wire(&mut self) -> Result<bool, Error> {
        let instant = Instant::now();
        let news = self.inputs.wire(self.node, self.phase)?;
        if news.has_new_latch {
            self.open_no_sooner(instant + self.discovery_time / 2);
        }
        self.inputs.poll();
        self.wired_at = instant;
        Ok(news.has_changed)
    }

    /// Publishers that come and go, or have latched nothing, must not keep the gate shut for good.
    fn open_no_sooner(&mut self, instant: Instant) {
        self.opens_at = self.opens_at.max(instant).min(self.started + 3 * self.discovery_time);
    }

    fn survey(&mut self) -> Result<(), Error> {
        self.wire()?;
        self.outputs.adopt_types(&self.inputs)?;
        self.described.update(&mut self.session, &self.inputs, &self.outputs);
        let (health, is_settled) = (&mut self.session.judge.health, self.phase == Phase::Open);
        survey::report(self.node, &self.inputs, &self.outputs, is_settled, health)
    }
}
