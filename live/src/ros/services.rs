//! The reset service, and those through which `ros2 param` reads and sets the `const`s.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

use wai::Const;
use wai_ros::cdr::{Reader, Writer};
use wai_ros::{Error, Node, Service, Value};

use super::parameters::{self, SIMULATED_TIME};

/// Where the gate says whether it has done what was asked, or why not.
pub(super) type Reply = Sender<Result<(), String>>;

pub(super) struct Services {
    /// Each with the wall time at which it came.
    pub resets: Receiver<(i64, Reply)>,
    /// Each has `const`s and their new expressions.
    pub settings: Receiver<(Vec<(String, String)>, Reply)>,
    constants: Arc<Mutex<Vec<Const>>>,
    /// These come last, since they wait for replies that the receivers may hold.
    _all: Vec<Service>,
}

/// What the services' threads have of the gate.
#[derive(Clone)]
struct Desk {
    constants: Arc<Mutex<Vec<Const>>>,
    has_simulated_time: bool,
    settings: Sender<(Vec<(String, String)>, Reply)>,
    gate: Thread,
}

type Answer = fn(&Desk, &mut Reader<'_>, &mut Writer) -> Option<()>;

const PARAMETER_SERVICES: [(&str, &str, Answer); 6] = [
    ("list_parameters", "ListParameters", Desk::list),
    ("describe_parameters", "DescribeParameters", Desk::describe),
    ("get_parameter_types", "GetParameterTypes", Desk::get_types),
    ("get_parameters", "GetParameters", Desk::get),
    ("set_parameters", "SetParameters", Desk::set_each),
    ("set_parameters_atomically", "SetParametersAtomically", Desk::set_all),
];

impl Services {
    pub fn new(node: &Node, has_simulated_time: bool) -> Result<Services, Error> {
        let ((reset, resets), (set, settings)) = (mpsc::channel(), mpsc::channel());
        let (constants, gate) = (Arc::<Mutex<_>>::default(), thread::current());
        let desk = Desk { constants: constants.clone(), has_simulated_time, settings: set, gate };
        let (gate, mut all) = (desk.gate.clone(), Vec::new());
        all.push(node.serve("~/reset", "std_srvs/srv/Trigger", move |_, received| {
            let mut writer = Writer::default();
            write_outcome(&mut writer, &ask(&reset, received, &gate));
            Some(writer.finish())
        })?);
        for (name, type_name, answer) in PARAMETER_SERVICES {
            let (desk, type_name) = (desk.clone(), format!("rcl_interfaces/srv/{type_name}"));
            all.push(node.serve(&format!("~/{name}"), &type_name, move |request, _| {
                let mut writer = Writer::default();
                answer(&desk, &mut Reader::new(request), &mut writer).map(|()| writer.finish())
            })?);
        }
        Ok(Services { resets, settings, constants, _all: all })
    }

    /// These are the `const`s of the rules in force.
    pub fn show(&self, constants: &[Const]) {
        *lock(&self.constants) = constants.to_vec();
    }
}

fn lock(constants: &Mutex<Vec<Const>>) -> MutexGuard<'_, Vec<Const>> {
    constants.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for the gate's reply.
fn ask<T>(requests: &Sender<(T, Reply)>, request: T, gate: &Thread) -> Result<(), String> {
    let (reply, replied) = mpsc::channel();
    drop(requests.send((request, reply)));
    gate.unpark();
    replied.recv().unwrap_or_else(|_| Err("the gate is shutting down".into()))
}

/// A response of `Trigger` and a `SetParametersResult` are alike.
fn write_outcome(writer: &mut Writer, outcome: &Result<(), String>) {
    writer.byte(outcome.is_ok()).text(outcome.as_ref().err().map_or("", String::as_str));
}

impl Desk {
    /// A parameter's value, and its unit.
    fn find(&self, name: &str) -> (Option<Value>, String) {
        match lock(&self.constants).iter().find(|constant| constant.name == name) {
            Some(constant) => (parameters::value(&constant.value), constant.unit.clone()),
            None if name == SIMULATED_TIME => {
                (Some(Value::Bool(self.has_simulated_time)), "".into())
            }
            None => Default::default(),
        }
    }

    fn list(&self, request: &mut Reader<'_>, response: &mut Writer) -> Option<()> {
        let (prefixes, depth) =
            (request.list(Reader::text)?, u64::from_le_bytes(request.number()?));
        let mut names = Vec::from_iter(lock(&self.constants).iter().map(|it| it.name.clone()));
        names.push(SIMULATED_TIME.into());
        let is_near = |rest: &str| depth == 0 || (rest.matches('.').count() as u64) < depth;
        names.retain(|name| {
            let is_under = |prefix: &String| {
                name == prefix || name.strip_prefix(&format!("{prefix}.")).is_some_and(is_near)
            };
            if prefixes.is_empty() { is_near(name) } else { prefixes.iter().any(is_under) }
        });
        let mut groups = Vec::from_iter(names.iter().filter_map(|it| Some(it.rsplit_once('.')?.0)));
        groups.dedup();
        response.list(&names, |writer, name| _ = writer.text(name));
        response.list(&groups, |writer, group| _ = writer.text(group));
        Some(())
    }

    fn describe(&self, request: &mut Reader<'_>, response: &mut Writer) -> Option<()> {
        response.list(&request.list(Reader::text)?, |writer, name| {
            let ((value, unit), is_fixed) = (self.find(name), name == SIMULATED_TIME);
            let description = if unit.is_empty() { unit } else { format!("in {unit}") };
            writer.text(name).byte(parameters::type_number(value.as_ref())).text(&description);
            // It may be set to an expression, so its type is not fixed. It has no ranges.
            writer.text("").byte(is_fixed).byte(!is_fixed).count(0).count(0);
        });
        Some(())
    }

    fn get_types(&self, request: &mut Reader<'_>, response: &mut Writer) -> Option<()> {
        response.list(&request.list(Reader::text)?, |writer, name| {
            writer.byte(parameters::type_number(self.find(name).0.as_ref()));
        });
        Some(())
    }

    fn get(&self, request: &mut Reader<'_>, response: &mut Writer) -> Option<()> {
        response.list(&request.list(Reader::text)?, |writer, name| {
            parameters::write_value(writer, self.find(name).0.as_ref());
        });
        Some(())
    }

    fn set_each(&self, request: &mut Reader<'_>, response: &mut Writer) -> Option<()> {
        response.list(&read_parameters(request)?, |writer, parameter| {
            write_outcome(writer, &self.set(std::slice::from_ref(parameter)));
        });
        Some(())
    }

    fn set_all(&self, request: &mut Reader<'_>, response: &mut Writer) -> Option<()> {
        write_outcome(response, &self.set(&read_parameters(request)?));
        Some(())
    }

    fn set(&self, all: &[(String, Option<Value>)]) -> Result<(), String> {
        let (constants, mut settings) = (lock(&self.constants).clone(), Vec::new());
        for (name, value) in all {
            match value {
                _ if name == SIMULATED_TIME && *value == self.find(name).0 => {}
                _ if name == SIMULATED_TIME => {
                    return Err(format!("`{name}` is fixed at the start"));
                }
                Some(value) => {
                    settings.push((name.clone(), parameters::expression(&constants, name, value)?))
                }
                None => return Err(format!("`{name}` cannot be unset")),
            }
        }
        if settings.is_empty() { Ok(()) } else { ask(&self.settings, settings, &self.gate) }
    }
}

fn read_parameters(request: &mut Reader<'_>) -> Option<Vec<(String, Option<Value>)>> {
    request.list(|reader| Some((reader.text()?, parameters::read_value(reader)?)))
}
