"""Bodies in an object store, and deleting bodies without holding up other crawls."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_SCRIPT = """
ALTER TABLE loose_bodies
    SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000),
    SET (toast_tuple_target = 8160), ALTER hashes SET STORAGE EXTERNAL;

CREATE FUNCTION keep_bodies(hashes bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF cardinality($1) > (
        SELECT count(*) FROM (SELECT FROM crawlctl.body WHERE sha256 = ANY ($1) FOR KEY SHARE) kept
    ) THEN
        RAISE 'a body has been swept' USING ERRCODE = 'CC004';
    END IF;
END $$;

CREATE OR REPLACE VIEW v_links AS
SELECT c.name AS crawl, u.url AS source, t.url AS target,
       l.anchor ->> 0 AS anchor_text,
       coalesce(l.anchor ->> 1, CASE WHEN p.anchors IS NOT NULL THEN '' END) AS rel
FROM crawl c
JOIN url u ON u.crawl_id = c.id
JOIN page p ON p.url_id = u.id AND p.redirect_to IS NULL
CROSS JOIN LATERAL ROWS FROM (unpack_links(p.links), json_array_elements(p.anchors))
    AS l (number, step, key, anchor)
JOIN url t ON t.crawl_id = c.id AND t.key = l.key
WHERE c.state <> 'deleting';

CREATE FUNCTION is_body_used(hash bytea) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM (
            SELECT (SELECT crawl_id FROM crawlctl.url WHERE id = url_id)
            FROM crawlctl.page WHERE sha256 = $1 AND has_body
            UNION ALL
            SELECT (SELECT crawl_id FROM crawlctl.url WHERE id = url_id)
            FROM crawlctl.page WHERE rendered_sha256 = $1
            UNION ALL
            SELECT crawl_id FROM crawlctl.exchange WHERE sha256 = $1
        ) used (crawl_id)
        WHERE (
            SELECT true FROM crawlctl.packed_body p
            WHERE p.crawl_id = used.crawl_id AND p.sha256 = $1 LIMIT 1
        ) IS NULL
    );
END $$;

DROP FUNCTION spare_archived_body CASCADE;

CREATE FUNCTION spare_used_body() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF crawlctl.is_body_used(OLD.sha256) THEN
        RETURN NULL;
    END IF;
    RETURN OLD;
END $$;

CREATE TRIGGER spare_used_body BEFORE DELETE ON body
FOR EACH ROW EXECUTE FUNCTION spare_used_body();
"""


def upgrade() -> None:
    op.add_column("crawl", sa.Column("body_folder", sa.Text()))
    op.create_table(
        "loose_bodies",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("batch_id", sa.BigInteger()),
        sa.Column("hashes", sa.ARRAY(sa.LargeBinary()), nullable=False),
        sa.PrimaryKeyConstraint("id", name="loose_bodies_pkey"),
    )
    op.create_table(
        "pack",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("crawl_id", "name", name="pack_pkey"),
    )
    op.create_table(
        "packed_body",
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("pack", sa.Text(), nullable=False),
    )
    op.create_index("packed_body_of_crawl", "packed_body", ["crawl_id", "sha256"])
    op.create_table(
        "deleted_folder",
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column(
            "deleted_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("url", name="deleted_folder_pkey"),
    )
    op.execute(_SCRIPT)
