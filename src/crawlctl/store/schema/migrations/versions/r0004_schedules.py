"""Schedules, and the crawls that workflows begin."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "schedule",
        _crawl_id(),
        sa.Column("every", sa.Double()),
        sa.Column("cron", sa.Text()),
        sa.Column("keep_runs", sa.Integer()),
        sa.CheckConstraint("(every IS NULL) <> (cron IS NULL)", name="schedule_has_one_timing"),
    )
    op.create_table(
        "run",
        _crawl_id(),
        sa.Column("workflow_run", sa.Text(), nullable=False),
        sa.Column("repeats", sa.Integer()),
        sa.UniqueConstraint("workflow_run", name="workflow_begins_one_crawl"),
    )
    op.create_index("run_of_crawl", "run", ["repeats"])


def _crawl_id() -> sa.Column[int]:
    crawl = sa.ForeignKey("crawl.id", ondelete="CASCADE")
    return sa.Column("crawl_id", sa.Integer(), crawl, primary_key=True, autoincrement=False)
