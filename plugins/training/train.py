#!/usr/bin/env python3
"""Trains the models of `builtin:content`. docs/contributing.md says how to run it."""

import argparse
import gzip
import hashlib
import json
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import lightgbm
import numpy as np
import trees
from labels import label_blocks, word_f1, words_of

MODELS = Path(__file__).parent.parent / "reading/src/content/models"
PAGE_TYPES = ["article", "collection", "documentation", "forum", "listing", "product", "service"]
FOLD_COUNT = 4
COMMON = {"max_depth": trees.DEPTH, "verbose": -1, "seed": 1, "deterministic": True, "force_col_wise": True}
BLOCK_SETTINGS = COMMON | {
    "objective": "cross_entropy",
    "extra_trees": True,
    "num_leaves": 64,
    "learning_rate": 0.08,
    "num_iterations": 240,
    "feature_fraction": 0.5,
    "min_sum_hessian_in_leaf": 10,
    "lambda_l2": 30,
    "max_bin": 63,
}
TYPE_SETTINGS = COMMON | {
    "objective": "multiclass",
    "num_class": len(PAGE_TYPES),
    "num_leaves": 8,
    "learning_rate": 0.2,
    "num_iterations": 20,
    "min_data_in_leaf": 8,
    "feature_fraction": 0.6,
}


@dataclass
class Page:
    """One labelled page."""

    path: Path
    url: str
    type: str
    text: str

    def site_hash(self) -> bytes:
        """Returns a hash of the page's host, so that all the pages of a site go the same way."""
        return hashlib.sha256((urlsplit(self.url).hostname or "").removeprefix("www.").encode()).digest()

    def is_set_aside(self) -> bool:
        """Returns whether the page is in the third of the sites that nothing is trained or tuned on."""
        return self.site_hash()[0] % 3 == 0

    def fold(self) -> int:
        """Returns the page's fold in cross-validation."""
        return self.site_hash()[1] % FOLD_COUNT


@dataclass
class Reading:
    """What the training plugin has emitted for a page."""

    page_features: list[float]
    texts: list[str]
    rows: Any


def read_page(engine: str, plugin: str, page: Page) -> Reading:
    """Runs the training plugin on a page."""
    with tempfile.NamedTemporaryFile(suffix=".html") as file:
        # The pages are UTF-8 whatever they declare, and a byte order mark overrules a declaration.
        file.write(gzip.decompress(page.path.read_bytes()).decode("utf-8-sig", "replace").encode("utf-8-sig"))
        file.flush()
        command = [engine, "try", plugin, file.name, "--url", page.url, "--set", "timeout=1m"]
        printed = subprocess.run(command, capture_output=True, check=True).stdout
    whole, *blocks = (json.loads(line) for line in printed.splitlines())
    rows = np.array([block["features"] for block in blocks], dtype=np.float32)
    return Reading(whole["features"], [block["text"] for block in blocks], rows)


def block_weights(page: Page, reading: Reading) -> Any:
    """Returns how much each block matters: its share of the labelled words, since scores are averaged by page."""
    word_counts = np.array([len(words_of(text)) + 1 for text in reading.texts])
    return 1500 * np.minimum(word_counts / (len(words_of(page.text)) + 200), 0.05)


def train_blocks(pages: list[Page], readings: list[Reading]) -> Any:
    """Returns the model that scores blocks, and prints its score in cross-validation."""
    labelled = list(zip(pages, readings, strict=True))
    rows = np.concatenate([reading.rows for reading in readings if reading.texts])
    labels = np.concatenate([label_blocks(reading.texts, page.text) for page, reading in labelled])
    weights = np.concatenate([block_weights(page, reading) for page, reading in labelled])
    data = lightgbm.Dataset(rows, labels, weight=weights, params=BLOCK_SETTINGS)
    block_counts = [len(reading.texts) for reading in readings]
    folds = np.repeat([page.fold() for page in pages], block_counts)

    scores = np.zeros(len(rows))
    for fold in range(FOLD_COUNT):
        model = lightgbm.train(BLOCK_SETTINGS, data.subset(np.flatnonzero(folds != fold).tolist()))
        scores[folds == fold] = model.predict(rows[folds == fold])
    report(pages, readings, np.split(scores, np.cumsum(block_counts)[:-1]))

    # Some labelled texts stop part of the way through a long thread or article. The model must not learn to do so.
    is_doubtful = (labels < 0.3) & (scores > 0.7)
    weights[is_doubtful] *= 0.1
    return lightgbm.train(BLOCK_SETTINGS, lightgbm.Dataset(rows, labels, weight=weights, params=BLOCK_SETTINGS))


def report(pages: list[Page], readings: list[Reading], scores: list[Any]) -> None:
    """Prints the mean F1 score of the likely blocks, over all pages and by type."""
    marks = []
    for page, reading, of_page in zip(pages, readings, scores, strict=True):
        kept = [text for text, score in zip(reading.texts, of_page, strict=True) if score >= 0.4]
        marks.append((page.type, word_f1("\n".join(kept), page.text)))
    by_type = (f"{kind} {statistics.mean(mark for of, mark in marks if of == kind):.3f}" for kind in PAGE_TYPES)
    print(f"text: {statistics.mean(mark for _, mark in marks):.3f} ({', '.join(by_type)})")


def train_types(pages: list[Page], readings: list[Reading]) -> Any:
    """Returns the model of a page's type, and prints its accuracy in cross-validation."""
    rows = np.array([reading.page_features for reading in readings], dtype=np.float32)
    types = np.array([PAGE_TYPES.index(page.type) for page in pages])
    folds = np.array([page.fold() for page in pages])
    right_count = 0
    for fold in range(FOLD_COUNT):
        model = lightgbm.train(TYPE_SETTINGS, lightgbm.Dataset(rows[folds != fold], types[folds != fold]))
        right_count += np.sum(np.argmax(model.predict(rows[folds == fold]), axis=1) == types[folds == fold])
    print(f"types: {right_count / len(pages):.3f}")
    return lightgbm.train(TYPE_SETTINGS, lightgbm.Dataset(rows, types))


def load_pages(folder: Path) -> list[Page]:
    """Returns the pages of the sites that are not set aside."""
    truth = json.loads(gzip.decompress((folder / "ground-truth.json.gz").read_bytes()))
    pages = [Page(folder / f"{name}.html.gz", row["url"], row["type"], row["text"]) for name, row in truth.items()]
    return [page for page in pages if not page.is_set_aside()]


def main() -> None:
    """Trains and stores the two models."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", help="the engine's binary")
    parser.add_argument("plugin", help="the training plugin, built from this folder")
    parser.add_argument("pages", type=Path, help="the folder of labelled pages")
    arguments = parser.parse_args()

    pages = load_pages(arguments.pages)
    with ThreadPoolExecutor(2) as pool:
        readings = list(pool.map(lambda page: read_page(arguments.engine, arguments.plugin, page), pages))
    trees.store(train_types(pages, readings).dump_model(), MODELS / "types.bin")
    trees.store(train_blocks(pages, readings).dump_model(), MODELS / "blocks.bin")


if __name__ == "__main__":
    main()
