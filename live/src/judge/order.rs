//! All that a judge is given besides messages.

use serde_json::{Value, json};

use crate::rules::Rules;
use crate::state::Saved;

#[derive(Debug)]
pub(crate) enum Order {
    /// Only lets time pass.
    Tick,
    Reset,
    /// The clock has jumped to the order's time, and no time has passed.
    Jump {
        /// How far it had run ahead of that time in one leap, which the jump takes back.
        overshoot: i64,
    },
    Reload(Box<Rules>, Succession),
    /// Takes up the halt and the `var`s of an earlier run.
    Restore(Box<Saved>),
    Stop,
}

/// What becomes of the rules in force when new ones come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Succession {
    /// They go on beside the new ones.
    Joins,
    /// The new ones demand all that they do and take over all their state, so they are not needed.
    /// Earlier rules that go on beside them stay.
    Extends,
    /// The operator insists: they end, and so do all earlier rules.
    Replaces,
}

impl Order {
    /// As the audit log holds it, without the text of new rules.
    pub fn to_json(&self) -> Value {
        match self {
            Order::Tick => json!({"order": "tick"}),
            Order::Reset => json!({"order": "reset"}),
            Order::Jump { overshoot } => json!({"order": "restart", "overshoot": overshoot}),
            Order::Reload(rules, succession) => {
                let succession = ["joins", "extends", "replaces"][*succession as usize];
                json!({"order": "reload", "succession": succession, "set": rules.overrides})
            }
            Order::Restore(saved) => json!({"order": "restore", "state": saved.to_json()}),
            Order::Stop => json!({"order": "stop"}),
        }
    }

    /// `None` if it is no order. `compile` gives the rules of a reload.
    pub fn from_json<E>(
        order: &Value,
        compile: impl FnOnce() -> Result<Rules, E>,
    ) -> Result<Option<Order>, E> {
        Ok(match order["order"].as_str() {
            Some("tick") => Some(Order::Tick),
            Some("reset") => Some(Order::Reset),
            Some("restart") => {
                Some(Order::Jump { overshoot: order["overshoot"].as_i64().unwrap_or(0) })
            }
            Some("reload") => {
                let succession = match order["succession"].as_str() {
                    Some("joins") => Succession::Joins,
                    Some("extends") => Succession::Extends,
                    _ => Succession::Replaces,
                };
                Some(Order::Reload(compile()?.into(), succession))
            }
            Some("restore") => {
                Saved::from_json(&order["state"]).map(|it| Order::Restore(it.into()))
            }
            Some("stop") => Some(Order::Stop),
            _ => None,
        })
    }
}
