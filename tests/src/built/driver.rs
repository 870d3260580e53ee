//! A C program that plays traces through monitors, as a user's would, and prints each verdict.

use wai_gate::Detail;
use wai_schema::{Kind, Value};
use wai_standalone::{CField, CShape};

use super::Case;

pub fn source(cases: &[Case]) -> String {
    let includes: String = cases.iter().map(|it| format!("#include \"{}.h\"\n", it.name)).collect();
    let players: String = cases.iter().map(player).collect();
    let calls: String = cases.iter().map(|case| format!("play_{}();\n", case.name)).collect();
    format!(
        "{includes}{}{players}int main(void) {{\nsetvbuf(stdout, NULL, _IOLBF, 0);\n{calls}}}\n",
        include_str!("driver.c")
    )
}

fn player(case: &Case) -> String {
    let (name, events) = (&case.name, case.built.events());
    let mut text = format!("void show_{name}(const wai_verdict *verdict) {{\n(void)verdict;\n");
    for event in &events {
        let Some(read) = &event.read else { continue };
        let (ty, fields) = (&event.type_name, show_fields(&event.fields, "it", 0));
        text += &format!(
            "{{ {ty} it; if ({read}(verdict, &it)) {{ has_gone_out = true; printf(\" ->\"); {fields} }} }}\n"
        );
    }
    let amounts = match case.detail >= Detail::Costs {
        true => format!("{name}_violation, {name}_cost"),
        false => "NULL, NULL".into(),
    };
    text += &format!(
        "}}\nvoid play_{name}(void) {{\nstatic {name}_monitor monitor, twin;\nwai_result result;\n\
         printer with = {{{name}_check_name, {amounts}, show_{name}}};\n"
    );
    for (number, trace) in case.traces.iter().enumerate() {
        text +=
            &format!("puts(\"# {name} {number}\");\n{name}_init(&monitor, show_verdict, &with);\n");
        text += &format!(
            "{name}_init(&twin, count_verdict, NULL);\nverdicts = 0, has_gone_out = false;\n"
        );
        for (time, event) in trace {
            let (fields, arguments, on, judge) = match event {
                None => (String::new(), time.to_string(), &format!("{name}_advance"), None),
                Some((id, values)) => {
                    let event = &events[id.0 as usize];
                    let fields = format!(
                        "const {} it = {};",
                        event.type_name,
                        record(&event.fields, values)
                    );
                    (fields, format!("{time}, &it"), &event.on, event.judge.as_ref())
                }
            };
            let decision = match judge {
                Some(judge) => format!("{judge}(&twin, {arguments})"),
                None => format!("wai_handed({on}(&twin, {arguments}))"),
            };
            text += &format!(
                "{{ {fields}\nresult = {on}(&monitor, {arguments});\ncompare_twin({decision}, result); }}\n\
                 show_result(result, {name}_next_deadline(&monitor));\n"
            );
        }
        text += &format!("{name}_finish(&monitor);\n");
    }
    text + "}\n"
}

fn record(fields: &[CField<'_>], values: &[(String, Value)]) -> String {
    let members = fields.iter().map(|field| {
        let value = values.iter().find(|(name, _)| *name == field.slot.name);
        format!(
            ".{} = {},",
            field.member,
            literal(field, value.map_or(&Value::Unknown, |it| &it.1))
        )
    });
    if fields.is_empty() { "{0}".into() } else { format!("{{{}}}", members.collect::<String>()) }
}

fn literal(field: &CField<'_>, value: &Value) -> String {
    let float = |value: f64| format!("from_bits({:#x}u)", value.to_bits());
    match (&field.shape, value) {
        (CShape::Record(fields), Value::Record(values)) => record(fields, values),
        (CShape::Record(fields), _) => record(fields, &[]),
        (CShape::Array(array, Some(element)), Value::List(items)) if array.is_packed() => {
            let byte = |item: &Value| match *item {
                Value::Int(number) => array.byte_for(number).map(|_| format!("{number},")),
                _ => None,
            };
            // The 0 keeps an empty list valid C.
            items.iter().map(byte).collect::<Option<String>>().map_or("{0}".into(), |bytes| {
                format!("{{(const {}[]){{{bytes}0}}, {}, true}}", element.type_name, items.len())
            })
        }
        (CShape::Array(_, Some(element)), Value::List(items)) if !items.is_empty() => {
            let literals: String = items.iter().map(|item| literal(element, item) + ",").collect();
            format!("{{(const {}[]){{{literals}}}, {}, true}}", element.type_name, items.len())
        }
        (CShape::Array(..), Value::List(items)) => format!("{{NULL, {}, true}}", items.len()),
        (CShape::Array(..), _) => "{0}".into(),
        (CShape::Scalar(scalar, constants), _) => match (&scalar.kind, value) {
            (Kind::F32 | Kind::F64, &Value::Float(value)) => float(value),
            (Kind::F32 | Kind::F64, &Value::Int(value)) => float(value as f64),
            (Kind::F32 | Kind::F64, _) => "NAN".into(),
            (Kind::Enum(variants), Value::Text(text)) => {
                let index = variants.iter().position(|variant| variant == text).unwrap();
                format!("wai_int_of({})", constants[index])
            }
            (_, Value::Text(text)) => {
                let bytes: String = text.bytes().map(|byte| format!("\\{byte:03o}")).collect();
                format!("wai_symbol_of(\"{bytes}\", {})", text.len())
            }
            (_, Value::Bool(value)) => format!("wai_bool_of({value})"),
            (_, &Value::Int(value)) => format!("wai_int_of((int64_t){:#x}u)", value as u64),
            (Kind::String, _) => "0".into(),
            _ => "{0}".into(),
        },
    }
}

fn show_fields(fields: &[CField<'_>], place: &str, depth: usize) -> String {
    fields.iter().map(|field| show(field, &format!("{place}.{}", field.member), depth)).collect()
}

fn show(field: &CField<'_>, place: &str, depth: usize) -> String {
    match &field.shape {
        CShape::Record(fields) => show_fields(fields, place, depth),
        CShape::Array(_, element) => {
            let index = format!("i{depth}");
            let item =
                element.as_ref().map(|it| show(it, &format!("{place}.items[{index}]"), depth + 1));
            format!(
                "{place}.known ? printf(\" [%d]\", (int){place}.len) : printf(\" ?\");\n\
                 for (uint32_t {index} = 0; {index} < {place}.len; {index}++) {{ {} }}\n",
                item.unwrap_or_default()
            )
        }
        CShape::Scalar(scalar, constants) => match &scalar.kind {
            Kind::Bool => format!("show_bool({place});\n"),
            Kind::Int { .. } => format!("show_int({place});\n"),
            Kind::F32 | Kind::F64 => format!("show_float({place});\n"),
            Kind::String => format!("show_symbol({place});\n"),
            Kind::Enum(variants) => {
                let named = constants.iter().zip(variants.iter()).map(|(constant, variant)| {
                    format!("if ({place}.known && {place}.value == {constant}) printf(\" {variant}\");\nelse ")
                });
                format!("{}show_int({place});\n", named.collect::<String>())
            }
        },
    }
}
