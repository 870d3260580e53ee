//! Programs as `.wai` source.

use super::{
    Bound, Effect, Event, Expr, FieldId, Item, Keys, Kind, MODES, Op, Place, Program, Query, Role,
    Shape, Trigger, Ty, Val, Verb,
};

impl Program {
    /// The enum, the events, the `var`s and the items take a line each, in that order.
    pub fn source(&self) -> String {
        let mut printer = Printer { program: self, lets: Vec::new(), loops: 0, filtered: None };
        let mut lines = vec![format!("enum Mode {{ {} }}", MODES.join(", "))];
        lines.extend(self.events.iter().map(|event| printer.event(event)));
        lines.extend(self.vars.iter().map(|var| format!("var {}", declaration(var))));
        lines.extend(self.items.iter().map(|item| printer.item(item)));
        lines.extend(printer.lets);
        lines.join("\n")
    }
}

struct Printer<'a> {
    program: &'a Program,
    lets: Vec<String>,
    loops: usize,
    /// The event whose fields go without its name here.
    filtered: Option<usize>,
}

impl<'a> Printer<'a> {
    fn event(&mut self, event: &Event) -> String {
        if let Some(query) = &event.query {
            return self.query(event, query);
        }
        let keyword = if event.is_action { "action" } else { "event" };
        let fields: Vec<_> = event.fields.iter().map(declaration).collect();
        let mut text = format!("{keyword} {} {{ {} }}", event.name, fields.join(", "));
        if let Some(stale) = event.stale {
            text += &format!(" stale {stale} ns");
        }
        if let Some(fallback) = &event.fallback {
            let word = if event.is_last_known { "last_known " } else { "" };
            text += &format!(" fallback {word}{}", self.record(event, fallback));
        }
        if event.is_repaired {
            text += " repair nearest";
        }
        text
    }

    fn query(&mut self, rows: &Event, query: &Query) -> String {
        let role = match query.role {
            Some(Role::Hard) => "hard ",
            Some(_) => "soft ",
            None => "",
        };
        let columns = query.columns.iter().zip(&rows.fields);
        let columns =
            columns.map(|(value, field)| format!("{} as {}", self.expr(value), field.name));
        let columns = columns.collect::<Vec<_>>().join(", ");
        let clauses: Vec<_> = query.clauses.iter().map(|clause| self.expr(clause)).collect();
        let (name, capacity) = (&rows.name, capacity(query.capacity));
        format!("{role}query {name}{capacity}: select {columns} {}", clauses.join(" "))
    }

    fn item(&mut self, item: &Item) -> String {
        let schedule = match item.schedule {
            Some(Trigger::Tick(period)) => format!(" every {period} ns"),
            Some(Trigger::Event(event) | Trigger::Proposal(event)) => {
                format!(" on {}", self.name(event))
            }
            None => String::new(),
        };
        let schedule = schedule + &for_each(item.keys) + &capacity(item.capacity);
        let (name, formula) = (&item.name, self.expr(&item.formula));
        let noun = if item.is_property() { "property" } else { "rule" };
        match item.role {
            Role::Hard => format!("hard {noun} {name}{schedule}: {formula}"),
            Role::Soft { weight } => {
                format!("soft {noun} {name} weight {weight}{schedule}: {formula}")
            }
            Role::Assumption => format!("assume {name}{schedule}: {formula}"),
            Role::Production { priority } => {
                let effects: Vec<_> = item.effects.iter().map(|one| self.effect(one)).collect();
                let effects = effects.join(", ");
                format!(
                    "rule {name} priority {priority}{schedule}: if {formula} then {{ {effects} }}"
                )
            }
        }
    }

    fn effect(&mut self, Effect { verb, args }: &Effect) -> String {
        let program = self.program;
        match *verb {
            Verb::SetVar(var) => {
                format!("set {} = {}", program.vars[var].name, self.expr(&args[0]))
            }
            Verb::SetField(field) => {
                format!("set {} = {}", self.path(field), self.value(program.field(field), &args[0]))
            }
            Verb::Scale(action) => {
                format!("scale {} by {}", self.name(action), self.expr(&args[0]))
            }
            Verb::Limit(field) => {
                let [low, high] = [0, 1].map(|end| self.value(program.field(field), &args[end]));
                format!("limit {} in {low}..{high}", self.path(field))
            }
            Verb::Emit(event) => {
                format!("emit {} {}", self.name(event), self.record(&program.events[event], args))
            }
            Verb::Halt => "halt".into(),
            Verb::Resume => "resume".into(),
        }
    }

    fn record(&mut self, event: &Event, values: &[Expr]) -> String {
        let fields = event.fields.iter().zip(values);
        let fields =
            fields.map(|(field, value)| format!("{}: {}", field.name, self.value(field, value)));
        format!("{{ {} }}", fields.collect::<Vec<_>>().join(", "))
    }

    fn value(&mut self, place: &Place, value: &Expr) -> String {
        let text = self.expr(value);
        if place.kind == Kind::Position { format!("({text} * 1 m)") } else { text }
    }

    fn expr(&mut self, expr: &Expr) -> String {
        let args = self.operands(expr);
        let infix = |word: &str| format!("({} {word} {})", args[0], args[1]);
        let prefix = |word: &str| format!("({word} {})", args[0]);
        let call = |name: &str| format!("{name}({})", args.join(", "));
        let in_metres = |field, text: String| match self.program.field(field).kind {
            Kind::Position => format!("({text} / 1 m)"),
            _ => text,
        };
        let filtered = |event| match &*args[0] {
            "true" => self.name(event).to_owned(),
            filter => format!("{}({filter})", self.name(event)),
        };
        match expr.op {
            Op::Literal(value) if literal(expr.ty, value).starts_with('-') => {
                format!("({})", literal(expr.ty, value))
            }
            Op::Literal(value) => literal(expr.ty, value),
            Op::Nanoseconds(count) => format!("{count} ns"),
            Op::Let => {
                let name = format!("named{}", self.lets.len());
                self.lets.push(format!("let {name} = {}", args[0]));
                name
            }
            Op::Var(var) => self.program.vars[var].name.clone(),
            Op::Field(field) => in_metres(field, self.path(field)),
            Op::Previous(field) => in_metres(field, format!("previous({})", self.path(field))),
            Op::Occurs(event) if args.is_empty() => self.name(event).into(),
            Op::Occurs(event) => call(self.name(event)),
            Op::Now => "now".into(),
            Op::Age(event) => format!("age({})", self.name(event)),
            Op::Dt(event) => format!("dt({})", self.name(event)),
            Op::Not => prefix("not"),
            Op::And => infix("and"),
            Op::Or => infix("or"),
            Op::Implies => infix("->"),
            Op::If => format!("(if {} then {} else {})", args[0], args[1], args[2]),
            Op::Known => call("known"),
            Op::OrElse => infix("??"),
            Op::Compare(word) | Op::Infix(word) => infix(word),
            Op::Within => format!("({} in {}..{})", args[0], args[1], args[2]),
            Op::Negate => prefix("-"),
            Op::Call(name @ ("sin" | "cos" | "tan")) => format!("{name}({} * 1 rad)", args[0]),
            Op::Call(name @ ("atan2" | "asin" | "acos" | "atan")) => {
                format!("({} / 1 rad)", call(name))
            }
            Op::Call(power @ ("^3" | "^-1.5")) => format!("(({}){power})", args[0]),
            Op::Call(name) => call(name),
            Op::Element(field) => format!("{}[{}]", self.path(field), args[0]),
            Op::Len(field) => format!("len({})", self.path(field)),
            Op::IndexOf(field) => format!("index_of({}, {})", self.path(field), args[0]),
            Op::Reduce(name, field) => {
                let filter =
                    if args[0] == "true" { String::new() } else { format!(" if {}", args[0]) };
                let (depth, array) = (self.loops, self.path(field));
                format!("{name}({} for at{depth}, each{depth} in {array}{filter})", args[1])
            }
            Op::LoopIndex(depth) => format!("at{depth}"),
            Op::LoopElement(depth) => format!("each{depth}"),
            Op::Prev => prefix("prev"),
            Op::Rises => call("rises"),
            Op::Falls => call("falls"),
            Op::Once(bound) => prefix(&bounded("once", bound)),
            Op::Historically(bound) => prefix(&bounded("historically", bound)),
            Op::Since(bound) => infix(&bounded("since", bound)),
            Op::Held(duration) => format!("held({}, {duration} ns)", args[0]),
            Op::Next => prefix("next"),
            Op::Eventually(bound) => prefix(&bounded("eventually", bound)),
            Op::Always(bound) => prefix(&bounded("always", bound)),
            Op::Until(bound) => infix(&bounded("until", bound)),
            Op::Key(name) => name.into(),
            Op::Form(text) => (args.iter().enumerate())
                .fold(text.into(), |text: String, (at, arg)| text.replace(&format!("${at}"), arg)),
            Op::Stream(source, event) => format!("{}{} as s{source}", filtered(event), args[1]),
            Op::Tag(source, event) => format!("s{source}={}", filtered(event)),
            Op::Column(source, field) => {
                in_metres(field, format!("s{source}.{}", self.program.field(field).name))
            }
        }
    }

    fn operands(&mut self, expr: &Expr) -> Vec<String> {
        let outer = (self.loops, self.filtered);
        match expr.op {
            Op::Reduce(..) => self.loops += 1,
            Op::Occurs(event) => self.filtered = Some(event),
            Op::Let => (self.loops, self.filtered) = (0, None),
            _ => {}
        }
        // Where any type will do, an event's bare name is its record.
        let takes_any =
            matches!(expr.op, Op::Let | Op::Known | Op::OrElse | Op::If | Op::Compare(_));
        let operand = |arg: &Expr| match arg.op {
            Op::Occurs(_) if takes_any && arg.args.is_empty() => {
                format!("(not not {})", self.expr(arg))
            }
            _ => self.expr(arg),
        };
        let args = expr.args.iter().map(operand).collect();
        (self.loops, self.filtered) = outer;
        args
    }

    fn name(&self, event: usize) -> &'a str {
        &self.program.events[event].name
    }

    fn path(&self, field: FieldId) -> String {
        let name = &self.program.field(field).name;
        if self.filtered == Some(field.0) {
            name.clone()
        } else {
            format!("{}.{name}", self.name(field.0))
        }
    }
}

fn for_each(keys: Keys) -> String {
    if keys.is_empty() { String::new() } else { format!(" for each {}", keys.join(", ")) }
}

fn capacity(capacity: Option<u32>) -> String {
    capacity.map(|capacity| format!(" capacity {capacity}")).unwrap_or_default()
}

fn bounded(word: &str, Bound { is_time, from, to }: Bound) -> String {
    let end = |count: i64| if is_time { format!("{count} ns") } else { count.to_string() };
    match (from, to) {
        (0, None) => word.into(),
        (0, Some(to)) => format!("{word}[:{}]", end(to)),
        (_, to) => format!("{word}[{}:{}]", end(from), to.map(end).unwrap_or_default()),
    }
}

fn literal(ty: Ty, value: Val) -> String {
    match value {
        Val::Bool(value) => value.to_string(),
        Val::Int(value) => value.to_string(),
        Val::Float(value) => format!("{value:?}"),
        Val::Text(name) if ty == Ty::Mode => format!("Mode.{name}"),
        Val::Text(text) => format!("{text:?}"),
        Val::Unknown | Val::Waiting => panic!("no literal is unknown"),
    }
}

fn declaration(place: &Place) -> String {
    let scalar = match place.kind {
        Kind::Bool => "bool",
        Kind::Int => "int",
        Kind::I8 => "i8",
        Kind::F32 => "f32",
        Kind::F64 => "f64",
        Kind::Position => "f64<m>",
        Kind::Mode => "Mode",
        Kind::Text => "string",
    };
    let mut text = match place.shape {
        Shape::Scalar => format!("{}{}: {scalar}", place.name, for_each(place.keys)),
        Shape::Array(None) => format!("{}: [{scalar}]", place.name),
        Shape::Array(Some(len)) => format!("{}: [{scalar}; {len}]", place.name),
    };
    let literal = |value| literal(place.kind.ty(), value);
    if let Some((low, high)) = place.domain {
        text += &format!(" in {}..{}", literal(low), literal(high));
    }
    if let Some(initial) = place.initial {
        let unit = if place.kind == Kind::Position { " m" } else { "" };
        text += &format!(" = {}{unit}", literal(initial));
    }
    text
}
