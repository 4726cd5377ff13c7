"""What a URL inherits, its www twin, what an audit needs of a page, and indexes for warnings."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

IS_LACKING = (
    "kind IN ('page', 'sitemap') AND (outcome NOT IN ('pending', 'fetched', 'skipped', 'not_found')"
    " OR reason IN ('truncated', 'soft_404', 'max_depth', 'nofollow', 'trap_copies',"
    " 'trap_query_space'))"
)
COMPRESS = """
DO $$ BEGIN
    ALTER TABLE page ALTER ids SET COMPRESSION lz4;
    ALTER TABLE page ALTER link_notes SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$
"""


def upgrade() -> None:
    op.add_column("url", sa.Column("folder", sa.Text()))
    op.add_column("url", sa.Column("lineage", sa.LargeBinary()))
    op.add_column("url", sa.Column("twin", sa.LargeBinary()))
    zero = sa.text("0")
    op.add_column("url", sa.Column("signs", sa.SmallInteger(), server_default=zero, nullable=False))
    for name in ("description", "heading", "ids"):
        op.add_column("page", sa.Column(name, sa.Text()))
    op.add_column("page", sa.Column("sketch", sa.LargeBinary()))
    op.add_column("page", sa.Column("faults", sa.JSON()))
    op.add_column("page", sa.Column("link_notes", sa.JSON()))
    op.execute(COMPRESS)
    is_lacking, has_signs = sa.text(IS_LACKING), sa.text("signs <> 0")
    op.create_index("url_lacking", "url", ["crawl_id", "reason", "id"], postgresql_where=is_lacking)
    op.create_index("url_signs", "url", ["crawl_id", "signs", "id"], postgresql_where=has_signs)
    op.create_table(
        "filled_field",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("first_url", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("crawl_id", "name", name="filled_field_pkey"),
        sa.ForeignKeyConstraint(
            ["crawl_id"], ["crawl.id"], name="filled_field_crawl_id_fkey", ondelete="CASCADE"
        ),
    )
