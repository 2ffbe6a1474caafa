"""The engine's readers of prices, numbers and dates, and its functions for signing a request.

A `locale` is a language tag such as "de". It decides only what the text leaves ambiguous.
"""

from wit_world.imports import host


def parse_price(text: str | None, locale: str | None = None) -> float | None:
    """Returns the first amount beside a currency, or else the first amount, or None."""
    return host.parse_price(text or "", locale)


def parse_number(text: str | None, locale: str | None = None) -> float | None:
    """Returns the first number in the text, with its sign, or None."""
    return host.parse_number(text or "", locale)


def parse_date(text: str | None, locale: str | None = None) -> str | None:
    """Returns the first date in the text in ISO 8601 form, or None. "2 days ago" counts from the page's time."""
    return host.parse_date(text or "", locale)


def _to_bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def sha256(data: str | bytes) -> bytes:
    """Returns the SHA-256 hash of bytes, or of text as UTF-8."""
    return host.sha256(_to_bytes(data))


def hmac_sha256(key: str | bytes, data: str | bytes) -> bytes:
    """Returns the HMAC of `data` under `key`, with SHA-256 as its hash."""
    return host.hmac_sha256(_to_bytes(key), _to_bytes(data))


def to_base64(data: str | bytes) -> str:
    """Encodes bytes or text as standard Base64, with padding."""
    return host.to_base64(_to_bytes(data))


def from_base64(text: str) -> bytes:
    """Decodes standard or URL-safe Base64. It raises a ValueError for other text."""
    data = host.from_base64(text)
    if data is None:
        raise ValueError("the text is not Base64")
    return data
