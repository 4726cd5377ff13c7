"""Whatever values a Parquet column is given, they can be read back."""

import io
import json

import pyarrow as arrow
import pyarrow.parquet
from hypothesis import example, given, settings
from hypothesis import strategies as st

from crawlctl.results.formats.parquet import arrow_type
from crawlctl.results.tabular.shapes import MAX_MEMBERS, Kind, Room, Shape

NUMBERS = st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "b", ""]), inner)
    ),
    max_leaves=4,
)


def restored(shape, value):
    if value is None:
        return None
    match shape.kind:
        case Kind.JSON:
            return json.loads(value)
        case Kind.LIST:
            return [restored(shape.element, each) for each in value]
        case Kind.STRUCT:
            return {name: restored(shape.members[name], each) for name, each in value.items()}
    return value


@given(st.lists(VALUES, max_size=3))
@example([2**53 + 1, 0.5])
@example([0.5, 2**53])
@example([-1, 2**63])
@example([{}, {"a": None}])
@example([{"a": None}, None, {"a": [[]]}])
@example([json.loads("[" * 100 + "]" * 100)])
@example([dict.fromkeys(map(str, range(MAX_MEMBERS + 1)), 1)])
@settings(max_examples=100)
def test_no_value_is_lost(values):
    shape, file = Shape(Room()), io.BytesIO()
    for value in values:
        shape.add(value)
    column = arrow.array(list(map(shape.fitted, values)), arrow_type(shape))
    pyarrow.parquet.write_table(arrow.table({"x": column}), file)
    found = pyarrow.parquet.ParquetFile(file).read()["x"].to_pylist()
    assert [restored(shape, value) for value in found] == values
