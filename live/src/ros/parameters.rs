//! The rules' `const`s as the node's parameters.

use wai::trace::nearest;
use wai::{Const, ConstValue};
use wai_ros::Value;
use wai_ros::cdr::{Reader, Writer};

pub(super) const SIMULATED_TIME: &str = "use_sim_time";

/// The expression that a parameter's value stands for, as `--set` would take it.
pub(super) fn expression(constants: &[Const], name: &str, value: &Value) -> Result<String, String> {
    let Some(constant) = constants.iter().find(|constant| constant.name == name) else {
        let alike = nearest(name, constants.iter().map(|constant| &*constant.name));
        let hint = alike.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        return Err(format!("the parameter `{name}` is no `const` of the rules{hint}"));
    };
    Ok(spell(value, &constant.unit))
}

fn spell(value: &Value, unit: &str) -> String {
    let text = match value {
        Value::Bool(value) => value.to_string(),
        Value::Text(expression) => expression.clone(),
        Value::Int(value) => format!("{value} {unit}"),
        Value::Float(value) if !value.is_finite() => value.to_string().to_lowercase(),
        // A whole number is written with no point, so that it also fits an `int`.
        Value::Float(value) if value.abs() < 1e15 => format!("{value} {unit}"),
        Value::Float(value) => format!("{value:e} {unit}"),
        Value::List(all) => {
            format!("[{}]", Vec::from_iter(all.iter().map(|it| spell(it, unit))).join(", "))
        }
    };
    text.trim_end().to_owned()
}

/// A value that, given back, would set the `const` to what it is. `None` for a record and the like.
pub(super) fn value(constant: &ConstValue) -> Option<Value> {
    Some(match constant {
        ConstValue::Bool(value) => Value::Bool(*value),
        ConstValue::Int(value) => Value::Int(*value),
        ConstValue::Float(value) => Value::Float(*value),
        ConstValue::List(all) => Value::List(all.iter().map(value).collect::<Option<_>>()?),
        ConstValue::Record(_) | ConstValue::Other => return None,
    })
}

/// Its number in `rcl_interfaces/ParameterType`.
pub(super) fn type_number(value: Option<&Value>) -> u8 {
    match value {
        None => 0,
        Some(Value::Bool(_)) => 1,
        Some(Value::Int(_)) => 2,
        Some(Value::Float(_)) => 3,
        Some(Value::Text(_)) => 4,
        Some(Value::List(all)) => match all.first() {
            Some(Value::List(_)) => 0,
            first => 5 + type_number(first.or(Some(&Value::Float(0.0)))),
        },
    }
}

/// Writes an `rcl_interfaces/ParameterValue`, which has a field for each type.
pub(super) fn write_value(writer: &mut Writer, value: Option<&Value>) {
    let number = type_number(value);
    let scalar = |writer: &mut Writer, value: &Value| match value {
        Value::Bool(value) => _ = writer.byte(*value),
        Value::Int(value) => _ = writer.number(value.to_le_bytes()),
        Value::Float(value) => _ = writer.number(value.to_le_bytes()),
        Value::Text(value) => _ = writer.text(value),
        Value::List(_) => {}
    };
    writer.byte(number);
    let blanks = [Value::Bool(false), Value::Int(0), Value::Float(0.0), Value::Text(String::new())];
    for (field, blank) in (1..).zip(&blanks) {
        scalar(writer, value.filter(|_| field == number).unwrap_or(blank));
    }
    for field in 5..=9 {
        match value {
            Some(Value::List(all)) if field == number => writer.list(all, scalar),
            _ => writer.count(0),
        };
    }
}

/// Reads an `rcl_interfaces/ParameterValue`. The inner `None` is one that is not set.
pub(super) fn read_value(reader: &mut Reader<'_>) -> Option<Option<Value>> {
    type Scalar = fn(&mut Reader<'_>) -> Option<Value>;
    let scalars: [Scalar; 4] = [
        |reader| Some(Value::Bool(reader.number()? != [0])),
        |reader| Some(Value::Int(i64::from_le_bytes(reader.number()?))),
        |reader| Some(Value::Float(f64::from_le_bytes(reader.number()?))),
        |reader| Some(Value::Text(reader.text()?)),
    ];
    let byte: Scalar = |reader| Some(Value::Int(u8::from_le_bytes(reader.number()?).into()));
    let ([number], mut fields) = (reader.number()?, vec![None]);
    for scalar in scalars {
        fields.push(Some(scalar(reader)?));
    }
    for scalar in [byte].into_iter().chain(scalars) {
        fields.push(Some(Value::List(reader.list(scalar)?)));
    }
    fields.into_iter().nth(number.into())
}
