"""Stores a LightGBM model in the format that `plugins/reading/src/content/trees.rs` reads."""

import struct
from pathlib import Path
from typing import Any

DEPTH = 6
"""Every stored tree has this many levels of tests."""


def store(dumped_model: dict[str, Any], path: Path) -> None:
    """Writes each tree of a model that `Booster.dump_model` has given."""
    path.write_bytes(b"".join(encode(tree["tree_structure"]) for tree in dumped_model["tree_info"]))


def encode(root: dict[str, Any]) -> bytes:
    """Returns a tree's tests and leaves. A leaf above the last level is repeated below a test that does not matter."""
    tests = b""
    level = [root]
    for _ in range(DEPTH):
        tests += b"".join(struct.pack("<If", node.get("split_feature", 0), node.get("threshold", 0)) for node in level)
        level = [node.get(side, node) for node in level for side in ["left_child", "right_child"]]
    return tests + b"".join(struct.pack("<f", node["leaf_value"]) for node in level)
