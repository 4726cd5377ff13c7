"""For a transaction whose pace is set by a pipe that the user reads or writes."""

from sqlalchemy import func, select, true
from sqlalchemy.dialects.postgresql import array

from crawlctl.store.query import AnySelect, statement


@statement
def lift_timeouts() -> AnySelect:
    """For this transaction. The last of them came with PostgreSQL 17."""
    names = ["idle_in_transaction_session_timeout", "statement_timeout", "transaction_timeout"]
    name = func.unnest(array(names)).column_valued("name")
    return select(func.set_config(name, "0", true())).where(
        func.current_setting(name, true()) != "0"
    )
