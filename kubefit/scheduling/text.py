"""Formats numbers, lists and users' values for messages, tables and pages."""

from collections.abc import Iterable

from kubefit.scheduling.objects.quantity import BINARY_UNITS, CPU, Quantity, is_bytes


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in ``1 node`` or ``1,200 nodes``."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def agreeing(count: int, singular: str, plural: str) -> str:
    """Return the words that agree with a count, such as ``has`` or ``have``."""
    return singular if count == 1 else plural


def listed(items: Iterable[object], most: int | None = 3) -> str:
    """Return the items as ``a, b and c``, or as ``a, b, c and 4 more`` where there are more than `most`."""
    items = list(items)
    words = [str(item) for item in items[:most]]
    if len(items) > len(words):
        words.append(f"{len(items) - len(words)} more")
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def shown(value: object, longest: int = 80) -> str:
    """Return a user's value, made short and printable enough for a message."""
    text = str(value)
    if len(text) > longest:
        text = text[:longest] + "…"
    return text if text.isprintable() else ascii(text)[1:-1]


_BYTE_UNITS = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


def printable(text: str) -> str:
    """Escape unprintable characters, so that text from users' files cannot send commands to a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def number(value: float) -> str:
    return f"{value:,.4f}".rstrip("0").rstrip(".")


def money(amount: float) -> str:
    return number(amount) if amount >= 0.01 else f"{amount:g}"


def rounded_amount(resource: str, value: int) -> str:
    """Return a report's millicores, bytes or count, rounded and in Kubernetes' units."""
    if resource == "cpu":
        return f"{value}m" if 0 < value < 1000 else number(round(value / 1000, 2))
    if not is_bytes(resource):
        return f"{value:,}"
    power = min(max(abs(value).bit_length() - 1, 0) // 10, len(_BYTE_UNITS) - 1)
    return number(round(value / 1024**power, 1)) + _BYTE_UNITS[power]


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else "-"


def exact_amount(resource: str, counted: int) -> str:
    """Return an amount for a sentence: exact where that is short, and otherwise to two decimals."""
    if resource == CPU:
        return f"{counted}m" if counted % 1000 else str(counted // 1000)
    if not is_bytes(resource):
        return str(counted)
    exact = min(str(Quantity(counted * 1000, binary=True)), str(Quantity(counted * 1000)), key=len)
    if len(exact) <= 6:
        return exact
    suffix, unit = next(item for item in BINARY_UNITS.items() if counted >= item[1])
    return f"{counted * 100 // unit / 100:g}{suffix}"
