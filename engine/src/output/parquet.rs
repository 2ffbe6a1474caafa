//! Parquet. Each column has the one type that all its values share, or else is text.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Schema;

use super::columns::Columns;
use super::export::Rows;
use scrape_core::model::Timestamp;
use scrape_core::model::fields::{Cell, Type};

const GROUP_BYTES: usize = 16 << 20;

/// One column of a row group.
#[derive(Default)]
struct Values {
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
    booleans: Vec<bool>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    texts: Vec<ByteArray>,
}

impl Values {
    fn push(&mut self, kind: Type, cell: Option<Cell>) -> Result<()> {
        self.levels.push(cell.is_some().into());
        let Some(cell) = cell else { return Ok(()) };
        match kind {
            Type::Boolean => self.booleans.push(cell.0 == "true"),
            Type::Integer => self.integers.push(cell.0.parse()?),
            Type::Timestamp => self.integers.push(Timestamp::parse(&cell.text())?.milliseconds()),
            Type::Real => self.reals.push(cell.0.parse()?),
            Type::Null | Type::Text | Type::Json => self.texts.push(cell.text().into_owned().into_bytes().into()),
        }
        Ok(())
    }
}

fn column(name: &str, kind: Type) -> Result<Arc<Schema>> {
    let (physical, meaning) = match kind {
        Type::Boolean => (Physical::BOOLEAN, None),
        Type::Integer => (Physical::INT64, None),
        Type::Timestamp => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MILLIS))),
        Type::Real => (Physical::DOUBLE, None),
        Type::Json => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        Type::Null | Type::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let builder = Schema::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    Ok(Arc::new(builder.with_logical_type(meaning).build()?))
}

fn write_group(file: &mut SerializedFileWriter<impl Write + Send>, columns: &mut [Values]) -> Result<()> {
    let mut group = file.next_row_group()?;
    for values in columns.iter_mut().map(std::mem::take) {
        let (Some(mut column), levels) = (group.next_column()?, Some(&values.levels[..])) else { break };
        match column.untyped() {
            ColumnWriter::BoolColumnWriter(writer) => writer.write_batch(&values.booleans, levels, None),
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(&values.integers, levels, None),
            ColumnWriter::DoubleColumnWriter(writer) => writer.write_batch(&values.reals, levels, None),
            ColumnWriter::ByteArrayColumnWriter(writer) => writer.write_batch(&values.texts, levels, None),
            _ => anyhow::bail!("a column has a type that was never asked for"),
        }?;
        column.close()?;
    }
    Ok(group.close().map(drop)?)
}

pub fn write(rows: &Rows, into: impl Write + Send) -> Result<()> {
    let columns = Columns::of(rows)?;
    let mut fields: Vec<_> = columns.all.iter().map(|(name, kind)| column(name, *kind)).collect::<Result<_>>()?;
    // Readers refuse a file with no column.
    fields.extend(fields.is_empty().then(|| column("_url", Type::Text)).transpose()?);
    let schema = Schema::group_type_builder("record").with_fields(fields).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file = SerializedFileWriter::new(into, Arc::new(schema), Arc::new(properties))?;
    let (mut group, mut bytes): (Vec<Values>, _) = (columns.all.iter().map(|_| Values::default()).collect(), 0);
    columns.each_row(rows, |cells| {
        for ((values, (_, kind)), cell) in group.iter_mut().zip(&columns.all).zip(cells) {
            values.push(*kind, *cell)?;
            bytes += cell.map_or(2, |cell| size_of::<ByteArray>() + cell.0.len());
        }
        if bytes >= GROUP_BYTES {
            bytes = 0;
            write_group(&mut file, &mut group)?;
        }
        Ok(())
    })?;
    if bytes > 0 {
        write_group(&mut file, &mut group)?;
    }
    Ok(file.close().map(drop)?)
}
