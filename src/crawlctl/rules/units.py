"""Durations, sizes and counts, as people type and read them."""

import math
import re

_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_AMOUNT = r"(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*"


def parse_duration(value: object) -> float:
    """Seconds, from a number or from text such as `90`, `500ms` or `1h30m`."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        if math.isfinite(value) and value >= 0:
            return float(value)
    elif re.fullmatch(f"(?>{_AMOUNT})+", text := str(value).strip().lower()):
        parts = re.findall(_AMOUNT, text)
        if len(parts) == 1 and not parts[0][1]:
            return float(parts[0][0])
        if all(unit in _SECONDS for _, unit in parts):
            return sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
    raise ValueError("is not a duration; write it like 30, 500ms, 10m or 1h30m")


def parse_size(value: object) -> int:
    """Bytes, from a number or from text such as `500KB` or `2GiB`."""
    match = re.fullmatch(_AMOUNT, str(value).strip().lower())
    if not match or match[2] not in _BYTES or not math.isfinite(float(match[1])):
        raise ValueError("is not a size; write it like 500KB, 10MB or 2GB")
    return round(float(match[1]) * _BYTES[match[2]])


def parse_count(value: object) -> int:
    if not re.fullmatch(r"-?\d+([_,]\d{3})*", text := str(value).strip()):
        raise ValueError("is not a whole number")
    return int(text.replace(",", ""))


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 3 if seconds < 1 else 1):g} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "min"), (seconds, "s")]
    while not parts[0][0]:
        del parts[0]
    return " ".join(f"{amount} {unit}" for amount, unit in parts[:2] if amount)


def format_size(size: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if size < 999.95:
            return f"{round(size, 1):g} {unit}"
        size /= 1000
    return f"{round(size, 1):g} TB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"
