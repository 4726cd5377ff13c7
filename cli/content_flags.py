"""The flags about content that export, show and diff share."""

from typing import Annotated

import typer

ContentSelect = Annotated[
    list[str] | None,
    typer.Option(metavar="CSS", help="Take what this matches as a page's content. Repeatable."),
]
ContentDrop = Annotated[
    list[str] | None,
    typer.Option(metavar="CSS", help="Leave what this matches out of the content. Repeatable."),
]
NoLinks = Annotated[
    bool, typer.Option("--no-links", help="Keep only the text of links, and leave out images.")
]
Compare = Annotated[
    str | None,
    typer.Option(
        metavar="text|content|markup",
        help="What counts as a change: any text (the default), the main content, or any byte.",
    ),
]
Markup = Annotated[bool, typer.Option("--markup", help="The same as --compare markup.")]
