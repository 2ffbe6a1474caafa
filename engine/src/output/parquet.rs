//! Writes Parquet. Each column has the one type that all its values share, or else is text.
//!
//! Only this file uses the `parquet` crate, and [`write`] is its only entry point.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, bail};
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as PhysicalType};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Schema;
use scrape_core::model::Timestamp;
use scrape_core::model::fields::{Cell, Type};

use super::columns::Columns;
use super::export::Rows;

/// A row group is written once its buffered values take about this much memory.
const ROW_GROUP_BYTES: usize = 16 * 1024 * 1024;

/// Writes the rows as one Parquet file, compressed with Snappy.
pub fn write(rows: &Rows, writer: impl Write + Send) -> Result<()> {
    let columns = Columns::from_rows(rows)?;
    let schema = file_schema(&columns)?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file = SerializedFileWriter::new(writer, Arc::new(schema), Arc::new(properties))?;

    let mut buffers: Vec<ColumnBuffer> = columns.all.iter().map(|_| ColumnBuffer::default()).collect();
    let mut buffered_bytes = 0;
    columns.each_row(rows, |cells| {
        for (index, &cell) in cells.iter().enumerate() {
            buffers[index].push(columns.all[index].value_type, cell)?;
            buffered_bytes += estimated_bytes(cell);
        }
        if buffered_bytes >= ROW_GROUP_BYTES {
            write_row_group(&mut file, &mut buffers)?;
            buffered_bytes = 0;
        }
        Ok(())
    })?;

    if buffered_bytes > 0 {
        write_row_group(&mut file, &mut buffers)?;
    }
    file.close()?;
    Ok(())
}

/// One column of the row group that is being collected. Only the vector for the column's type holds values.
#[derive(Default)]
struct ColumnBuffer {
    /// For each row, 1 if it has a value and 0 if it is null.
    definition_levels: Vec<i16>,
    booleans: Vec<bool>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    texts: Vec<ByteArray>,
}

impl ColumnBuffer {
    fn push(&mut self, column_type: Type, cell: Option<Cell>) -> Result<()> {
        let Some(cell) = cell else {
            self.definition_levels.push(0);
            return Ok(());
        };

        self.definition_levels.push(1);
        match column_type {
            Type::Boolean => self.booleans.push(cell.0 == "true"),
            Type::Integer => self.integers.push(cell.0.parse()?),
            Type::Timestamp => self.integers.push(Timestamp::parse(&cell.text())?.milliseconds()),
            Type::Real => self.reals.push(cell.0.parse()?),
            Type::Null | Type::Text | Type::Json => self.texts.push(cell.text().into_owned().into_bytes().into()),
        }
        Ok(())
    }
}

/// Estimates the memory that a cell takes in a [`ColumnBuffer`]. A null takes only its definition level.
fn estimated_bytes(cell: Option<Cell>) -> usize {
    match cell {
        Some(cell) => size_of::<ByteArray>() + cell.0.len(),
        None => size_of::<i16>(),
    }
}

fn file_schema(columns: &Columns) -> Result<Schema> {
    let mut fields = Vec::new();
    for column in &columns.all {
        fields.push(column_schema(&column.name, column.value_type)?);
    }
    // Readers refuse a file that has no column.
    if fields.is_empty() {
        fields.push(column_schema("_url", Type::Text)?);
    }
    Ok(Schema::group_type_builder("record").with_fields(fields).build()?)
}

fn column_schema(name: &str, column_type: Type) -> Result<Arc<Schema>> {
    let (physical_type, logical_type) = match column_type {
        Type::Boolean => (PhysicalType::BOOLEAN, None),
        Type::Integer => (PhysicalType::INT64, None),
        Type::Timestamp => (PhysicalType::INT64, Some(LogicalType::timestamp(true, TimeUnit::MILLIS))),
        Type::Real => (PhysicalType::DOUBLE, None),
        Type::Json => (PhysicalType::BYTE_ARRAY, Some(LogicalType::Json)),
        Type::Null | Type::Text => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let schema = Schema::primitive_type_builder(name, physical_type)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical_type)
        .build()?;
    Ok(Arc::new(schema))
}

/// Writes the buffered values as one row group, and empties the buffers.
fn write_row_group(file: &mut SerializedFileWriter<impl Write + Send>, buffers: &mut [ColumnBuffer]) -> Result<()> {
    let mut group = file.next_row_group()?;
    for buffer in buffers {
        let values = std::mem::take(buffer);
        let Some(mut column) = group.next_column()? else { break };
        let levels = Some(values.definition_levels.as_slice());
        match column.untyped() {
            ColumnWriter::BoolColumnWriter(writer) => writer.write_batch(&values.booleans, levels, None)?,
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(&values.integers, levels, None)?,
            ColumnWriter::DoubleColumnWriter(writer) => writer.write_batch(&values.reals, levels, None)?,
            ColumnWriter::ByteArrayColumnWriter(writer) => writer.write_batch(&values.texts, levels, None)?,
            _ => bail!("a column has a type that was never asked for"),
        };
        column.close()?;
    }
    group.close()?;
    Ok(())
}
