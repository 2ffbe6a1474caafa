"""Writes stock.xlsx, the workbook that tests/inputs.rs reads. It needs XlsxWriter."""

from datetime import date
from pathlib import Path

from xlsxwriter import Workbook

with Workbook(Path(__file__).with_name("stock.xlsx")) as book:
    cover, old, stock = (book.add_worksheet(name) for name in ["Cover", "Old", "Stock"])
    cover.write("A1", "Stock list")
    old.write_column("A1", ["SKU", "hidden"])
    old.write_column("B1", ["Website", "http://old.example/"])
    old.hide()

    stock.merge_range("B1:E1", "Stock at the end of the year")
    stock.write_row("B3", ["SKU ", "Price", "Since", "Website"])
    stock.write("B4", 7, book.add_format({"num_format": "000"}))
    stock.write("C4", 1.5, book.add_format({"num_format": "0.00"}))
    stock.write("D4", date(2024, 2, 1), book.add_format({"num_format": "dd/mm/yy"}))
    stock.write("E4", "http://a.example/")
    stock.write("B6", 4006381333931)
    stock.write_formula("C6", "=0.1+0.2", None, 0.1 + 0.2)
    stock.write_string("B7", "00123456789012345678")
    stock.write("E7", "http://b.example/")
    stock.write("C8", 9)
