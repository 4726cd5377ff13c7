"""What a user may choose about content. It imports no parser."""

from typing import Literal, NamedTuple

Form = Literal["text", "markdown", "html"]


class ContentOptions(NamedTuple):
    select: tuple[str, ...] = ()  # CSS of the content, in place of our own choice
    drop: tuple[str, ...] = ()  # CSS of what is none of it
    links: bool = True


DEFAULT = ContentOptions()
