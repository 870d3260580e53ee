//! From the start of a CSV text to a plain header, and rows that match it.

use wai_schema::Schema;

use super::dialect::Dialect;
use super::echo::EchoReader;
use super::header::{Header, Sole};
use super::reader::CsvReader;
use super::split::Splitter;
use super::{plot, units};
use crate::error::TraceError;
use crate::names::fold;
use crate::open::Opening;
use crate::text::{BareStamps, Input, TimeUnit};
use crate::trace::Reader;

pub(crate) fn open(
    mut input: Input,
    schema: &Schema,
    opening: &mut Opening,
) -> Result<Box<dyn Reader>, TraceError> {
    let header = match Header::read(&mut input, schema) {
        Ok(header) => header,
        Err(error) => return Ok(Box::new(EchoReader::open(input, schema, opening, error)?)),
    };
    let (input, header) = make_plain(input, header, schema, opening)?;
    Ok(Box::new(CsvReader::open(input, header, schema)?))
}

pub(super) fn make_plain(
    mut input: Input,
    mut header: Header,
    schema: &Schema,
    opening: &mut Opening,
) -> Result<(Input, Header), TraceError> {
    units::read(&mut input, &mut header, schema)?;
    // There, `event` can only be a field.
    if opening.is_from_ulog {
        header.event = None;
    }
    match header.dialect {
        Some(Dialect::Plot) => return plot::pivot(input, &header, schema, opening.options),
        Some(dialect) => (input, header) = dialect.translate(input, header, schema),
        None if TimeUnit::is_bare(&header.names[header.time]) => {
            header.unit = settle_unit(&mut input, &header, opening)?
        }
        None => {}
    }
    header.sole = match opening.sole {
        Sole::Named(id) if !header.has_bare_field(&schema[id]) => Sole::Nobody,
        sole => sole,
    };
    Ok((input, header))
}

fn settle_unit(
    input: &mut Input,
    header: &Header,
    opening: &mut Opening,
) -> Result<TimeUnit, TraceError> {
    let (name, mut splitter) = (&header.names[header.time], Splitter::new(header.delimiter));
    let mut stamps = BareStamps::default();
    stamps.is_own_format = fold(name) == "time" && header.event.is_some();
    let unit = opening.settle_unit(stamps, input, name, |line| {
        let row = splitter.split(line).map(|_| splitter.row())?;
        (header.time < row.len() && !header.is_filler(row)).then(|| row.text(header.time).to_vec())
    });
    unit.map_err(|problem| problem.on_line(input.name(), header.line))
}
