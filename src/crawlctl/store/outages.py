"""The errors that PostgreSQL's operator can mend, with a sentence for each. The rest are ours."""

import psycopg

POOLED = (
    "is behind a pooler that lends a connection for one transaction at a time, as PgBouncer does "
    "with pool_mode = transaction; set pool_mode = session, or connect to PostgreSQL directly."
)

_AWAY = "is unavailable ({cause}); check that it runs and takes writes."
_LOGIN = "refused the login ({cause}); check the user and password in CRAWLCTL_DATABASE_URL."
_NO_DATABASE = "has no such database ({cause}); create it, or correct CRAWLCTL_DATABASE_URL."
_NO_RIGHT = "denied a permission ({cause}); grant it to the user in CRAWLCTL_DATABASE_URL."
_NO_CONNECTION = (
    "has no connection to spare ({cause}); raise its connection limit, or run fewer workers."
)
_TIMED_OUT = "ended a session ({cause}); raise that timeout for crawlctl's user."
_FAULTY = "has a fault ({cause}); see its log."

# By SQLSTATE, or else by its class, which is the first two characters.
_BY_SQLSTATE = {
    "08": _AWAY,
    "25006": "refuses writes ({cause}); connect to the primary, and check that it takes writes.",
    "25P03": _TIMED_OUT,
    "25P04": _TIMED_OUT,
    "26000": POOLED,  # a statement that we prepared is missing
    "28": _LOGIN,
    "3D000": _NO_DATABASE,
    "42501": _NO_RIGHT,
    "42P05": POOLED,  # another client's prepared statement has the name of ours
    "53": "is short of resources ({cause}); see its log.",
    "53100": "has a full disk ({cause}); free some space there, or add more.",
    "53300": _NO_CONNECTION,
    "55P03": "gave up waiting for a lock ({cause}); raise lock_timeout for crawlctl's user.",
    "57": _AWAY,
    "57014": (
        "cancelled a statement ({cause}); "
        "unless someone asked for that, raise statement_timeout for crawlctl's user."
    ),
    "57P05": _TIMED_OUT,
    "58": _FAULTY,
    "58P01": "misses a file ({cause}); restart it if its package was upgraded, or see its log.",
    "P0001": "refused a change ({cause}); check the triggers that were added to crawlctl's tables.",
    "XX": _FAULTY,
}

# libpq gives no SQLSTATE for a connection that failed to open. The first match counts.
_BY_WORDS = {
    "too many c": _NO_CONNECTION,  # clients, or connections for a role or a database
    "connection slots": _NO_CONNECTION,
    "no more connections": _NO_CONNECTION,
    "authentication failed": _LOGIN,
    "no password supplied": _LOGIN,
    "pg_hba.conf": "does not admit this client ({cause}); add it to pg_hba.conf.",
    'role "': _LOGIN,
    "permission denied for database": _NO_RIGHT,
    "does not exist": _NO_DATABASE,
    "no such database": _NO_DATABASE,
}


def cause_of(error: psycopg.Error) -> str:
    """Without the detail, which may quote a page or a secret."""
    if primary := error.diag.message_primary:
        return primary
    first_line = str(error).strip().partition("\n")[0]
    return first_line.rpartition("failed: ")[2].removeprefix("FATAL:").strip()


def outage_of(error: psycopg.Error) -> str | None:
    """How a sentence goes on after "PostgreSQL at host:port". None for a fault of ours."""
    cause, sentence = cause_of(error), None
    if code := error.sqlstate:
        sentence = _BY_SQLSTATE.get(code) or _BY_SQLSTATE.get(code[:2])
    elif isinstance(error, psycopg.OperationalError):
        sentence = next((said for words, said in _BY_WORDS.items() if words in cause), _AWAY)
    return sentence and sentence.format(cause=cause)
