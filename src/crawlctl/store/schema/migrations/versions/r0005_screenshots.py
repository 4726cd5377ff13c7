"""Screenshots, which workers hand to the command through the database."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "screenshot",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("format", sa.Text(), nullable=False),
        sa.Column("full_page", sa.Boolean(), nullable=False),
        sa.Column("url_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("pending", sa.Boolean(), server_default=sa.text("true"), nullable=False),
        sa.Column("batch_id", sa.BigInteger()),
        sa.Column("picture", sa.LargeBinary()),
        sa.Column("detail", sa.Text()),
        sa.PrimaryKeyConstraint(
            "crawl_id", "format", "full_page", "url_id", name="screenshot_pkey"
        ),
        sa.ForeignKeyConstraint(
            ["crawl_id"], ["crawl.id"], name="screenshot_crawl_id_fkey", ondelete="CASCADE"
        ),
        sa.CheckConstraint(
            "pending OR picture IS NOT NULL OR detail IS NOT NULL",
            name="missing_screenshot_says_why",
        ),
    )
    op.create_index(
        "screenshot_pending",
        "screenshot",
        ["crawl_id", "url_id"],
        postgresql_where=sa.text("pending"),
    )
    op.execute("ALTER TABLE screenshot ALTER picture SET STORAGE EXTERNAL")  # compressed already
