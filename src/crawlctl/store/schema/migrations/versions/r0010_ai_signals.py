"""What an origin's robots.txt said of AI use when a crawl read it."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("lane", sa.Column("ai_signals", sa.Text()))
