"""What kind of screenshot is wanted."""

from typing import Literal, NamedTuple, cast, get_args

from crawlctl.rules.errors import UsageError

Format = Literal["png", "jpeg", "pdf"]
FORMATS: tuple[str, ...] = get_args(Format)


class Style(NamedTuple):
    format: Format
    full_page: bool

    @classmethod
    def checked(cls, format: str, full_page: bool) -> "Style":
        if format not in FORMATS:
            raise UsageError(f"--format {format!r} is not one of {', '.join(FORMATS)}.")
        return cls(cast(Format, format), full_page or format == "pdf")
