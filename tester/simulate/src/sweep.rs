//! The values that constants are given in turn.

use std::str::FromStr;

use crate::Error;

const MAX_SETTINGS: usize = 4096;

/// A value for each swept constant, as source text.
pub type Setting = Vec<(String, String)>;

#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    pub name: String,
    pub values: Vec<String>,
}

/// `NAME=A,B,C` or `NAME=FROM..TO:STEP`
impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Sweep, String> {
        let (name, list) = text.split_once('=').ok_or("write NAME=A,B,C or NAME=FROM..TO:STEP")?;
        let mut depth = 0;
        let items = list.split(|character| {
            depth += i32::from("([{".contains(character)) - i32::from(")]}".contains(character));
            character == ',' && depth == 0
        });
        let mut values = Vec::new();
        for item in items.map(str::trim) {
            match item.split_once("..").filter(|(from, _)| quantity(from).is_some()) {
                Some((from, rest)) => values.extend(range(from, rest)?),
                None if item.is_empty() => return Err("a value is missing".into()),
                None => values.push(item.to_owned()),
            }
        }
        Ok(Sweep { name: name.trim().to_owned(), values })
    }
}

/// The number that the text starts with, and the unit after it.
pub(crate) fn quantity(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let (end, number) = (1..=text.len().min(64))
        .rev()
        .find_map(|end| Some((end, text.get(..end)?.replace('_', "").parse::<f64>().ok()?)))?;
    let unit = text[end..].trim();
    let is_unit = !unit.contains(' ') && !unit.starts_with(['+', '-', '*', '/', '.']);
    (number.is_finite() && is_unit).then_some((number, unit))
}

fn range(from: &str, rest: &str) -> Result<Vec<String>, String> {
    let (to, step) = rest.split_once(':').map_or((rest, None), |(to, step)| (to, Some(step)));
    let parts = [Some(from), Some(to), step.or(Some("1"))].map(|part| part.and_then(quantity));
    let [Some((first, unit)), Some((last, other)), Some((stride, third))] = parts else {
        return Err("write a range as FROM..TO:STEP, with numbers".into());
    };
    if unit != other || step.is_some() && unit != third {
        return Err("write the ends and the step of a range in one unit".into());
    }
    if step.is_none() && (first.fract() != 0.0 || last.fract() != 0.0) {
        return Err("give the range a step, as in 0.1..0.9:0.1".into());
    }
    let count = ((last - first) / stride + 1e-9).floor() + 1.0;
    if stride <= 0.0 || last < first || count > MAX_SETTINGS as f64 {
        return Err(format!("a range must rise, in at most {MAX_SETTINGS} steps"));
    }
    // With the decimals that were written, 0.1 and 0.2 make 0.3.
    let decimals = |number: f64| number.to_string().split_once('.').map_or(0, |it| it.1.len());
    let decimals = decimals(first).max(decimals(stride)).max(from.contains('.').into());
    let value = |index: u32| {
        let rounded = format!("{:.decimals$}", first + f64::from(index) * stride);
        let number = rounded.parse().unwrap_or(0.0) + 0.0;
        format!("{number:.decimals$} {unit}").trim_end().to_owned()
    };
    Ok((0..count as u32).map(value).collect())
}

pub(crate) fn settings(
    sweeps: &[Sweep],
    overrides: &[(String, String)],
) -> Result<Vec<Setting>, Error> {
    let mut settings = vec![Setting::new()];
    for (index, Sweep { name, values }) in sweeps.iter().enumerate() {
        let earlier = sweeps[..index].iter().map(|it| &it.name);
        if earlier.chain(overrides.iter().map(|it| &it.0)).any(|other| other == name) {
            return Err(Error::Experiment(format!("`{name}` is swept, and also given elsewhere")));
        }
        if !(1..=MAX_SETTINGS).contains(&(settings.len() * values.len())) {
            return Err(Error::Experiment(format!(
                "sweeps may have 1 to {MAX_SETTINGS} combinations"
            )));
        }
        let with = |value: &String| {
            let last = [(name.clone(), value.clone())];
            Vec::from_iter(settings.iter().map(|setting| [&setting[..], &last].concat()))
        };
        settings = values.iter().flat_map(with).collect();
    }
    Ok(settings)
}

/// Such as `GAMMA = 0.5, ROBOTS = 100`.
pub(crate) fn describe(setting: &[(String, String)]) -> String {
    Vec::from_iter(setting.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges_give_exact_values() {
        for (text, expected) in [
            ("P=0.1..0.4:0.1", "0.1|0.2|0.3|0.4"),
            ("P=-0.9..0.1:0.3", "-0.9|-0.6|-0.3|0.0"),
            ("N = 2..4, 1_000", "2|3|4|1_000"),
            ("GAP=10 cm..35 cm:10cm", "10 cm|20 cm|30 cm"),
            ("X=1.0..2.0:1", "1.0|2.0"),
            ("P=1e-3..3e-3:1e-3", "0.001|0.002|0.003"),
            ("W=[1, 2],min(3, 4),Mode.Idle", "[1, 2]|min(3, 4)|Mode.Idle"),
        ] {
            assert_eq!(text.parse::<Sweep>().unwrap().values.join("|"), expected);
        }
        for text in
            ["P", "P=", "P=1,,2", "P=0.1..0.5", "P=2..1", "P=1..2:0", "P=1 m..2 s", "P=0..1e9"]
        {
            assert!(text.parse::<Sweep>().is_err(), "{text}");
        }
    }
}
