"""Validates a CronJob's schedule as the API server's cron parser does."""

import re

_DESCRIPTORS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_FIELDS = ((0, 59, ()), (0, 23, ()), (1, 31, ()), (1, 12, _MONTHS), (0, 6, _DAYS))


def schedule_problem(schedule: str) -> str | None:
    if "TZ" in schedule:
        return "cannot use TZ or CRON_TZ in schedule, use timeZone field instead"
    if schedule.startswith("@"):
        is_known = schedule in _DESCRIPTORS or re.fullmatch(r"@every ([0-9.]+(ns|us|µs|ms|s|m|h))+", schedule)
        return None if is_known else f"unrecognized descriptor: {schedule[:80]}"
    fields = schedule.split()
    if len(fields) != len(_FIELDS):
        return f"expected exactly 5 fields, found {len(fields)}: [{' '.join(fields)[:80]}]"
    problems = (
        _range_problem(part[:80], *bounds)
        for field, bounds in zip(fields, _FIELDS, strict=True)
        for part in field.split(",")
        if part
    )
    return next(filter(None, problems), None)


def _range_problem(text: str, least: int, most: int, names: tuple[str, ...]) -> str | None:
    span, slash, step = text.partition("/")
    ends = [str(least), str(most)] if span.partition("-")[0] in ("*", "?") else span.split("-")
    if len(ends) > 2:
        return f"too many hyphens: {text}"
    ends = [str(least + names.index(end.lower())) if end.lower() in names else end for end in ends]
    for number in (*ends, step) if slash else ends:
        if not re.fullmatch(r"\+?[0-9]+", number):
            return f'failed to parse int from {number}: strconv.Atoi: parsing "{number}": invalid syntax'
    start, end = int(ends[0]), most if slash and len(ends) == 1 else int(ends[-1])
    if start < least:
        return f"beginning of range ({start}) below minimum ({least}): {text}"
    if end > most:
        return f"end of range ({end}) above maximum ({most}): {text}"
    if start > end:
        return f"beginning of range ({start}) beyond end of range ({end}): {text}"
    return f"step of range should be a positive number: {text}" if slash and not int(step) else None
