"""The package's functions. Each turns its arguments into one command line, and the output into Python's values."""

import contextlib
import json
import math
import os
import reprlib
import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ._errors import ConfigError
from ._process import run_engine

if TYPE_CHECKING:
    import pandas
    import polars

Config: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""The path of a config file, or a dict that has the same keys. A dict's paths start from the working folder."""

Record: TypeAlias = dict[str, Any]
"""One record. The fields that the engine adds, such as `_url` and `_kind`, start with an underscore."""


def crawl(config: Config, *, fresh: bool = False, overrides: Sequence[str] = ()) -> Generator[Record, None, None]:
    """Runs a crawl, as `engine run` does, and yields its records as they come.

    The crawl starts when the first record is asked for. Leaving the loop, or Ctrl-C, stops it in good order. The next
    call resumes that run, unless it is `fresh`, and yields it from its first record.

    Each of the `overrides` changes one key of the config, as in "crawl.max_pages=10".
    """
    flags = ["--attached", "--quiet", *(["--fresh"] if fresh else [])]
    arguments, input_line = config_arguments(config, overrides)
    with contextlib.closing(run_engine(["run", *flags, *arguments], input_line, stops_itself=True)) as lines:
        for line in lines:
            yield json.loads(line)


def scrape(page: str | os.PathLike[str], *, render: bool = False, overrides: Sequence[str] = ()) -> str:
    """Returns the main content of one URL or file as Markdown, as `engine scrape` does.

    With `render`, the page's scripts run in a browser first.
    """
    flags = ["--render"] if render else []
    return b"".join(run_engine(["scrape", *flags, *set_flags(overrides), "--", os.fspath(page)])).decode()


def extract(
    plugin: str | os.PathLike[str], page: str | os.PathLike[str], *, render: bool = False, overrides: Sequence[str] = ()
) -> list[Record]:
    """Returns the records of one URL or file, as `engine try` does.

    `plugin` is a name such as "builtin:product", or the path of a plugin or of a config.
    """
    flags = ["--render"] if render else []
    arguments = ["try", *flags, *set_flags(overrides), "--", os.fspath(plugin), os.fspath(page)]
    return [json.loads(line) for line in run_engine(arguments)]


def read_pandas(
    config: Config, *, run: int | None = None, kind: str | None = None, overrides: Sequence[str] = ()
) -> "pandas.DataFrame":
    """Returns the records of a stored run, which is the latest by default. It needs pandas and pyarrow."""
    import pandas

    with exported_parquet(config, run, kind, overrides) as path:
        frame = pandas.read_parquet(path)
    # A column with no value is text in the file, which could not be compared with a number.
    return frame.astype({name: "float64" for name in frame.columns if len(frame) and frame[name].isna().all()})


def read_polars(
    config: Config, *, run: int | None = None, kind: str | None = None, overrides: Sequence[str] = ()
) -> "polars.DataFrame":
    """Returns the records of a stored run, which is the latest by default. It needs Polars."""
    import polars

    with exported_parquet(config, run, kind, overrides) as path:
        # Given a path, Polars would map the file into memory, and Windows could not remove it.
        frame = polars.read_parquet(path.read_bytes())
    # Polars reads JSON as bytes. A column with no value is text in the file, which could not be compared with a number.
    empty_columns = [column.name for column in frame if len(frame) and column.null_count() == len(frame)]
    frame = frame.with_columns(polars.col(polars.Binary).cast(polars.String))
    return frame.with_columns(polars.lit(None).alias(name) for name in empty_columns)


@contextlib.contextmanager
def exported_parquet(config: Config, run: int | None, kind: str | None, overrides: Sequence[str]) -> Iterator[Path]:
    """Has `engine export` write a run to a temporary Parquet file, which gives each column its type."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "records.parquet")
        flags = [f"--to={path}"]
        if run is not None:
            flags.append(f"--run={run}")
        if kind is not None:
            flags.append(f"--kind={kind}")
        arguments, input_line = config_arguments(config, overrides)
        list(run_engine(["export", *flags, *arguments], input_line))
        yield path


def config_arguments(config: Config, overrides: Sequence[str]) -> tuple[list[str], bytes]:
    """Returns the last arguments of a command that takes a config, and what to write to its stdin."""
    if not isinstance(config, Mapping):
        return [*set_flags(overrides), "--", os.fspath(config)], b""
    # The dict stands for a file in the working folder, which need not exist, and which gives the default name.
    input_line = json.dumps(to_json_value(config, "config")).encode() + b"\n"
    return [*set_flags(overrides), "--json-config=stdin", "crawl.toml"], input_line


def to_json_value(value: object, place: str) -> object:
    """Returns a part of a config in a form that JSON can hold. `place` names that part in an error."""
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item, f"{place}[{key!r}]") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item, f"{place}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    allowed = "text, paths, finite numbers, booleans, lists and dicts"
    raise ConfigError(f"{place} is {reprlib.repr(value)}, but a config can hold only {allowed}", 2)


def set_flags(overrides: Sequence[str]) -> list[str]:
    """Returns a `--set` for each override."""
    if isinstance(overrides, str):
        raise TypeError(f"overrides must be a list, as in [{overrides!r}]")
    return [f"--set={override}" for override in overrides]
