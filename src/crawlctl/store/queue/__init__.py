"""The frontier and its claims: the hot path, as SQL on psycopg."""
