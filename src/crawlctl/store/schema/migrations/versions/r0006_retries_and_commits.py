"""Retries in batches, what tells of an origin's health, and numbered commits."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

NUMBER_COMMIT = """
CREATE FUNCTION number_commit(batch_id bigint, number bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE crawlctl.last_commit l SET number = $2 WHERE l.batch_id = $1 AND l.number < $2;
    IF NOT FOUND THEN
        RAISE 'commit is stored already' USING ERRCODE = 'CC003';
    END IF;
END $$
"""


def upgrade() -> None:
    op.add_column(
        "url",
        sa.Column("retry_in_batch", sa.Boolean(), server_default=sa.text("false"), nullable=False),
    )
    op.add_column("lane", sa.Column("good_url_id", sa.BigInteger()))
    op.add_column(
        "lane", sa.Column("doubt", sa.Double(), server_default=sa.text("0"), nullable=False)
    )
    op.create_table(
        "last_commit",
        sa.Column("batch_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.PrimaryKeyConstraint("batch_id", name="last_commit_pkey"),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batch.id"], name="last_commit_batch_id_fkey", ondelete="CASCADE"
        ),
    )
    op.execute(NUMBER_COMMIT)
