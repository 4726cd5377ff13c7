"""Which cookies a page's scripts may read."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column(
        "cookie", sa.Column("http_only", sa.Boolean(), nullable=False, server_default="true")
    )
