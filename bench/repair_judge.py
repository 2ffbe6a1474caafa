"""Judges a config by what it reads from pages whose true values are known."""

import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from measure import ENGINE
from repair_config import PLUGIN_OPTIONS, Part, Reads
from repair_sites import Site
from repair_tree import Element
from repair_values import Value, true_value

# An attribute and a field that tell which true row a record came from. Pages that repair sees do not have it.
ROW_ATTRIBUTE = "data-true-row"
ROW_FIELD = f'plugin.0.config.fields.true_rows={{ xpath = "./descendant-or-self::*/@{ROW_ATTRIBUTE}", all = true }}'


@dataclass
class Truth:
    """A page's true records, and the path of its next page."""

    records: list[dict[str, Value]]
    next_page: Value


@dataclass
class Mistakes:
    """Descriptions of the wrong values and the missing values of one part."""

    wrong: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


def read_truth(site: Site, page: Element) -> Truth:
    """Reads the true values from the page's marked elements."""
    fields = [part for part in site.parts if part.reads not in PLUGIN_OPTIONS]
    scopes = page.read_by("each") if site.is_listing else [page]
    records = [{part.name: true_value(scope, part) for part in fields} for scope in scopes]
    next_page = true_value(page, Part("next", Reads.NEXT, ()))
    return Truth(records, next_page)


def number_rows(page: Element) -> None:
    """Writes each true row's number on all of its elements."""
    for number, row in enumerate(page.read_by("each")):
        for element in row.elements():
            element.attributes[ROW_ATTRIBUTE] = str(number)


@dataclass
class Judge:
    """Collects the mistakes that the folder's job.toml makes, by the names of its parts."""

    site: Site
    folder: Path
    origin: str
    mistakes: defaultdict[str, Mistakes] = field(default_factory=lambda: defaultdict(Mistakes))

    def check_page(self, file: str, path: str, truth: Truth) -> None:
        """Reads one saved page with the config, and notes each difference from the truth."""
        if self.site.is_listing:
            self.check_rows(file, self.try_page(file, path, "--set", ROW_FIELD), truth)
            self.check_requests(file, self.try_page(file, path, "--requests"), truth)
            return

        records = self.try_page(file, path)
        for name, expected in truth.records[0].items():
            # Where the labelled element was not found, the page may still show the field, so the truth is unknown.
            if expected is not None:
                self.compare(name, file, records[0].get(name) if records else None, expected)

    def try_page(self, file: str, path: str, *options: str) -> list[Any]:
        """Returns the JSON lines that `engine try` prints for a saved page."""
        command = [str(ENGINE), "try", "job.toml", file, "--url", self.origin + path, *options]
        output = subprocess.run(command, cwd=self.folder, capture_output=True).stdout
        return [json.loads(line) for line in output.splitlines()]

    def check_rows(self, file: str, records: list[Any], truth: Truth) -> None:
        """Checks that each true row gives one record, with the row's values, and that nothing else gives any."""
        unread = {str(number): record for number, record in enumerate(truth.records)}
        for record in records:
            numbers = set(record["true_rows"] or [])
            values = {name: record.get(name) for name in truth.records[0]}
            if len(numbers) == 1 and numbers <= unread.keys():
                for name, expected in unread.pop(numbers.pop()).items():
                    self.compare(name, file, values[name], expected)
            elif any(values.values()) or len(numbers) > 1:
                self.mistakes["each"].wrong.append(f"{file}: {values} is not from a row of its own")

        for number, record in unread.items():
            for name in ["each", *record]:
                self.mistakes[name].missing.append(f"{file}: row {number} was not read")

    def check_requests(self, file: str, requests: list[Any], truth: Truth) -> None:
        """Checks that the next page, and no other, is requested."""
        for url in [request["url"] for request in requests] or [None]:
            self.compare("next", file, url, truth.next_page)

    def compare(self, name: str, file: str, found: Value, expected: Value) -> None:
        """Notes a value that differs from the true one. A list that only lacks items is missing, not wrong."""
        if isinstance(found, str):
            found = found.removeprefix(self.origin)
        if found == expected:
            return

        description = f"{file}: {found!r} in place of {expected!r}"
        is_partial = isinstance(found, list) and isinstance(expected, list) and set(found) < set(expected)
        if found is None or is_partial:
            self.mistakes[name].missing.append(description)
        else:
            self.mistakes[name].wrong.append(description)
