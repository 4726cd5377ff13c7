"""A crawl's login, the schema that each worker knows, and an index of cookies for news only."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("worker", sa.Column("knows_schema", sa.Text()))
    op.create_table(
        "login",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("made", JSONB()),
        sa.Column("holder", sa.BigInteger()),
        sa.Column("failures", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("shut_out", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("refusal", sa.Text()),
        sa.Column("clean_page", sa.Text()),
        sa.PrimaryKeyConstraint("crawl_id", name="login_pkey"),
        sa.ForeignKeyConstraint(
            ["crawl_id"], ["crawl.id"], name="login_crawl_id_fkey", ondelete="CASCADE"
        ),
    )
    op.drop_index("cookie_news")
    is_any = sa.text("set_at > '-infinity'")
    op.create_index("cookie_news", "cookie", ["crawl_id", "set_at"], postgresql_where=is_any)
