"""Works out which of a page's blocks are in its labelled text, and scores a choice of blocks."""

import re
from collections import Counter

RUN_LENGTH = 3
"""A block's word counts as labelled if it is in a run of this many words that the labelled text has too."""


def words_of(text: str) -> tuple[str, ...]:
    """Returns the words of a text, in lower case."""
    return tuple(re.findall(r"\w+", text.lower()))


def runs_of(words: tuple[str, ...], length: int) -> list[tuple[str, ...]]:
    """Returns every run of `length` words."""
    return [words[start : start + length] for start in range(len(words) - length + 1)]


def label_blocks(texts: list[str], labelled_text: str) -> list[float]:
    """Returns, for each block, the share of its words that belong to the labelled text."""
    wanted = words_of(labelled_text)
    run_counts = Counter(run for length in range(1, RUN_LENGTH + 1) for run in runs_of(wanted, length))
    lines = {words_of(line) for line in labelled_text.splitlines()}
    blocks = [words_of(text) for text in texts]
    shares = [matched_share(block, run_counts) for block in blocks]

    # A few words occur in any long text by chance, so a short block needs a line of its own or labelled neighbours.
    long_shares = [share if len(block) > RUN_LENGTH else None for block, share in zip(blocks, shares, strict=True)]
    support = [support_around(long_shares, position) for position in range(len(blocks))]
    for position, block in enumerate(blocks):
        if len(block) <= RUN_LENGTH and block not in lines:
            shares[position] *= 0.7 * support[position]

    # Of several copies of a block, only as many are labelled as the text has, and those among other labelled blocks.
    copies_left = {
        block: min((run_counts[run] or 1) for run in runs_of(block, min(len(block), RUN_LENGTH))) for block in blocks
    }
    for position in sorted(range(len(blocks)), key=lambda position: -support[position]):
        copies_left[blocks[position]] -= 1
        if copies_left[blocks[position]] < 0:
            shares[position] = 0.0
    return shares


def matched_share(block: tuple[str, ...], run_counts: Counter[tuple[str, ...]]) -> float:
    """Returns the share of a block's words that are in runs of the labelled text."""
    length = min(len(block), RUN_LENGTH)
    matched: set[int] = set()
    for start, run in enumerate(runs_of(block, length)):
        if run in run_counts:
            matched.update(range(start, start + length))
    return len(matched) / max(1, len(block))


def support_around(long_shares: list[float | None], position: int) -> float:
    """Returns the mean share of the nearest long block on each side."""
    before = (share for share in reversed(long_shares[max(0, position - 12) : position]) if share is not None)
    after = (share for share in long_shares[position + 1 : position + 13] if share is not None)
    return (next(before, 0.0) + next(after, 0.0)) / 2


def word_f1(text: str, labelled_text: str) -> float:
    """Returns the F1 score of the words in `text`."""
    given, wanted = Counter(words_of(text)), Counter(words_of(labelled_text))
    return 2 * (given & wanted).total() / (given.total() + wanted.total()) if given or wanted else 1.0
