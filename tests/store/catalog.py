"""A schema as PostgreSQL's own catalog words it.

Alembic's comparison would miss a dropped check, an index's predicate, a changed default, and all
that is not a table.
"""

import re

_OURS = """
WITH relation AS (
    SELECT * FROM pg_class
    WHERE relnamespace = 'crawlctl'::regnamespace AND relname NOT LIKE 'alembic_version%'
)
"""

# Each gives a name, and then all that is compared of it.
_KINDS = {
    "relation": """
        SELECT r.relname, r.relkind, r.relpersistence, r.relrowsecurity, r.relacl::text,
               ARRAY(SELECT unnest(r.reloptions) ORDER BY 1), toast.reloptions
        FROM relation r LEFT JOIN pg_class toast ON toast.oid = r.reltoastrelid
    """,
    "column": """
        SELECT relname || '.' || attname, rank() OVER (PARTITION BY attrelid ORDER BY attnum),
               format_type(atttypid, atttypmod), attcollation::regcollation::text, attnotnull,
               pg_get_expr(adbin, adrelid), attgenerated, attidentity, attstorage, attcompression,
               attstattarget,
               -- Those that ALTER TABLE sets. A server may add its own, new in each database.
               ARRAY(SELECT o FROM unnest(attoptions) o WHERE o LIKE 'n_distinct%' ORDER BY o)
        FROM relation r JOIN pg_attribute ON attrelid = r.oid
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped
    """,
    "constraint": """
        SELECT relname || '.' || conname, pg_get_constraintdef(c.oid)
        FROM relation r JOIN pg_constraint c ON conrelid = r.oid WHERE contype <> 'n'
    """,
    "index": """
        SELECT relname, pg_get_indexdef(r.oid), indisvalid
        FROM relation r JOIN pg_index ON indexrelid = r.oid
    """,
    "sequence": """
        SELECT relname, seqtypid::regtype::text, seqstart, seqincrement, seqmin, seqmax, seqcache,
               seqcycle
        FROM relation r JOIN pg_sequence ON seqrelid = r.oid
    """,
    "function": """
        SELECT oid::regprocedure::text, pg_get_functiondef(oid), proacl::text
        FROM pg_proc WHERE pronamespace = 'crawlctl'::regnamespace
    """,
    "trigger": """
        SELECT relname || '.' || tgname, pg_get_triggerdef(t.oid), tgenabled
        FROM relation r JOIN pg_trigger t ON tgrelid = r.oid WHERE NOT tgisinternal
    """,
    "view": "SELECT relname, pg_get_viewdef(oid) FROM relation WHERE relkind IN ('v', 'm')",
    # By name alone, so that a kind of object that is new to the schema does not go unnoticed.
    "other": """
        SELECT pg_describe_object(classid, objid, objsubid) FROM pg_depend
        WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'crawlctl'::regnamespace
          AND classid NOT IN ('pg_class'::regclass, 'pg_proc'::regclass)
    """,
}

_COMMENT_LINE = re.compile(r"^ *--.*\n", re.MULTILINE)


def catalog(connection):
    """Every object's definition, under a name such as "index url_done"."""
    connection.execute("SET search_path = crawlctl")
    return {
        f"{kind} {name}": [_without_comments(part) for part in definition]
        for kind, query in _KINDS.items()
        for name, *definition in connection.execute(_OURS + query)
    }


def _without_comments(part):
    """A function's body is kept as it was typed."""
    return _COMMENT_LINE.sub("", part) if isinstance(part, str) else part
