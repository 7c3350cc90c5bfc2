"""Numbers and users' text, as people read them."""

import re
from collections.abc import Sequence

_BYTE_UNITS = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_IN_BYTES = re.compile(r"memory$|storage$|^hugepages-|^alibabacloud\.com/gpu-mem$")


def printable(text: str) -> str:
    """Names and messages come from users' files, and must not be able to send commands to a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def listed(names: Sequence[str], most: int | None) -> str:
    if most is None or len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def number(value: float) -> str:
    return f"{value:,.4f}".rstrip("0").rstrip(".")


def amount(resource: str, value: int) -> str:
    """A report's millicores, bytes or count, in Kubernetes' units."""
    if resource == "cpu":
        return f"{value}m" if 0 < value < 1000 else number(round(value / 1000, 2))
    if not _IN_BYTES.search(resource):
        return f"{value:,}"
    power = min(max(abs(value).bit_length() - 1, 0) // 10, len(_BYTE_UNITS) - 1)
    return number(round(value / 1024**power, 1)) + _BYTE_UNITS[power]


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else "-"
