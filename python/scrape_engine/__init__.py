"""Crawls sites and reads the results from Python.

Each function runs one command of the `engine` program, which is installed with this package.
"""

from ._commands import Config, Record, crawl, extract, read_pandas, read_polars, scrape
from ._errors import CheckError, ConfigError, EngineError

__all__ = [
    "CheckError",
    "Config",
    "ConfigError",
    "EngineError",
    "Record",
    "crawl",
    "extract",
    "read_pandas",
    "read_polars",
    "scrape",
]
