//! Writes Parquet. Each column has the one type that all its values share, or else is text.
//!
//! Only this module uses the `parquet` crate, and [`write`] is its only entry point.

mod shape;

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

use self::shape::Shape;
use super::columns::Columns;
use super::export::Rows;

/// A row group is written once its buffered values take about this much memory.
const ROW_GROUP_BYTES: usize = 16 * 1024 * 1024;

/// Writes the rows as one Parquet file, compressed with Snappy.
pub fn write(rows: &Rows, writer: impl Write + Send) -> Result<()> {
    let columns = Columns::from_rows(rows)?;
    let shapes = shape::find(&columns, rows)?;
    let schema = file_schema(&columns, &shapes)?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file = SerializedFileWriter::new(writer, Arc::new(schema), Arc::new(properties))?;

    let mut buffers: Vec<ColumnBuffer> = columns.all.iter().map(|_| ColumnBuffer::default()).collect();
    let mut buffered_bytes = 0;
    columns.each_row(rows, |cells| {
        for (index, &cell) in cells.iter().enumerate() {
            buffered_bytes += buffers[index].push(shapes[index], cell)?;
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
    /// How much of each value is there. For a single value, 0 is null and 1 is a value. For a list, 0 is null, 1 is an
    /// empty list, 2 is a null item and 3 is an item.
    definition_levels: Vec<i16>,
    /// For a list, 0 at the start of each row and 1 for each further item. Other columns have none.
    repetition_levels: Vec<i16>,
    booleans: Vec<bool>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    texts: Vec<ByteArray>,
}

impl ColumnBuffer {
    /// Adds one row's value, and returns an estimate of the memory that it takes.
    fn push(&mut self, shape: Shape, cell: Option<Cell>) -> Result<usize> {
        let levels_before = self.definition_levels.len();
        match (shape, cell) {
            (Shape::Single(_), None) => self.definition_levels.push(0),
            (Shape::Single(value_type), Some(cell)) => {
                self.definition_levels.push(1);
                self.push_value(value_type, cell)?;
            }
            (Shape::List(_), None) => self.push_list_levels(0, 0),
            (Shape::List(item_type), Some(cell)) => self.push_list(item_type, cell)?,
        }

        let Some(cell) = cell else { return Ok(size_of::<i16>()) };
        let value_count = self.definition_levels.len() - levels_before;
        Ok(value_count * size_of::<ByteArray>() + cell.0.len())
    }

    fn push_list(&mut self, item_type: Type, cell: Cell) -> Result<()> {
        let mut repetition = 0;
        for item in shape::items_of(cell)? {
            if item.0 == "null" {
                self.push_list_levels(2, repetition);
            } else {
                self.push_list_levels(3, repetition);
                self.push_value(item_type, item)?;
            }
            repetition = 1;
        }
        if repetition == 0 {
            self.push_list_levels(1, 0);
        }
        Ok(())
    }

    fn push_list_levels(&mut self, definition: i16, repetition: i16) {
        self.definition_levels.push(definition);
        self.repetition_levels.push(repetition);
    }

    fn push_value(&mut self, column_type: Type, cell: Cell) -> Result<()> {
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

fn file_schema(columns: &Columns, shapes: &[Shape]) -> Result<Schema> {
    let mut fields = Vec::new();
    for (column, &shape) in columns.all.iter().zip(shapes) {
        fields.push(match shape {
            Shape::Single(value_type) => column_schema(&column.name, value_type)?,
            Shape::List(item_type) => list_schema(&column.name, item_type)?,
        });
    }
    // Readers refuse a file that has no column.
    if fields.is_empty() {
        fields.push(column_schema("_url", Type::Text)?);
    }
    Ok(Schema::group_type_builder("record").with_fields(fields).build()?)
}

/// Returns the three levels that the format prescribes for a list.
fn list_schema(name: &str, item_type: Type) -> Result<Arc<Schema>> {
    let items = Schema::group_type_builder("list")
        .with_repetition(Repetition::REPEATED)
        .with_fields(vec![column_schema("element", item_type)?])
        .build()?;
    let list = Schema::group_type_builder(name)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(Some(LogicalType::List))
        .with_fields(vec![Arc::new(items)])
        .build()?;
    Ok(Arc::new(list))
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
        let repeats = Some(values.repetition_levels.as_slice()).filter(|levels| !levels.is_empty());
        match column.untyped() {
            ColumnWriter::BoolColumnWriter(writer) => writer.write_batch(&values.booleans, levels, repeats)?,
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(&values.integers, levels, repeats)?,
            ColumnWriter::DoubleColumnWriter(writer) => writer.write_batch(&values.reals, levels, repeats)?,
            ColumnWriter::ByteArrayColumnWriter(writer) => writer.write_batch(&values.texts, levels, repeats)?,
            _ => bail!("a column has a type that was never asked for"),
        };
        column.close()?;
    }
    group.close()?;
    Ok(())
}
