"""Which cookies a page's scripts may read, and what makes an archive whole."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_TRIGGER = """
CREATE FUNCTION spare_archived_body() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM crawlctl.exchange WHERE sha256 = OLD.sha256) THEN
        RETURN NULL;
    END IF;
    RETURN OLD;
END $$;

CREATE TRIGGER spare_archived_body BEFORE DELETE ON body
FOR EACH ROW EXECUTE FUNCTION spare_archived_body();
"""


def upgrade() -> None:
    op.add_column(
        "cookie", sa.Column("http_only", sa.Boolean(), nullable=False, server_default="true")
    )
    op.add_column("page", sa.Column("script_context", sa.JSON()))
    op.add_column("page", sa.Column("exchanges", sa.ARRAY(sa.LargeBinary())))
    op.create_table(
        "exchange",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("post", sa.LargeBinary()),
        sa.Column("status", sa.SmallInteger(), nullable=False),
        sa.Column("head", sa.JSON(), nullable=False),
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("bytes", sa.Integer(), nullable=False),
        sa.Column("is_cut", sa.Boolean(), nullable=False),
        sa.Column(
            "fetched_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("crawl_id", "key", name="exchange_pkey"),
    )
    op.create_index("exchange_body", "exchange", ["sha256"])
    op.create_index("exchange_url", "exchange", ["url"], postgresql_using="hash")
    op.create_index(
        "url_offsite",
        "url",
        ["crawl_id", "id"],
        postgresql_where=sa.text(
            "hops > 0 AND (kind = 'link_check' OR kind = 'asset' AND reason = 'out_of_scope')"
        ),
    )
    op.create_index(
        "url_missing_asset",
        "url",
        ["crawl_id", "id"],
        postgresql_where=sa.text(
            "kind = 'asset' AND outcome NOT IN ('pending', 'fetched', 'redirected', 'not_found')"
            " AND reason NOT IN ('out_of_scope', 'excluded', 'www_twin', 'max_depth')"
        ),
    )
    op.execute(_TRIGGER)
