import difflib
import random
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlctl.reading.line_diff import unified_diff


def patched(old, diff):
    new, place = [], 0
    for line in diff[2:]:
        if hunk := re.fullmatch(r"@@ -(\d+)(,\d+)? \+.* @@", line):
            start = int(hunk[1]) - (hunk[2] != ",0")
            new, place = new + old[place:start], start
            continue
        if line[0] != "+":
            assert old[place] == line[1:]
            place += 1
        if line[0] != "-":
            new.append(line[1:])
    return new + old[place:]


@given(*[st.lists(st.sampled_from("aaabbcdefgh"), max_size=200)] * 2)
def test_the_diff_turns_the_old_into_the_new(old, new):
    diff = list(unified_diff(old, new, "old", "new"))
    assert patched(old, diff) == new and bool(diff) == (old != new)


@pytest.mark.parametrize("new", ["", "a", "abcdefghijklm", "aXcdefghijkYm", "abcdefXYghijkl"])
def test_it_is_written_as_difflib_writes_it(new):
    for pair in (list("abcdefghijklm"), list(new)), (list(new), list("abcdefghijklm")):
        expected = difflib.unified_diff(*pair, "old", "new", lineterm="")
        assert list(unified_diff(*pair, "old", "new")) == list(expected)


def tables(kind, rows):
    """Two tables as lines, and the most lines that their diff may add and remove."""
    choose = random.Random(1).choice
    numbered = [f"row {n}" for n in range(rows)]
    few_values = [choose("abc") for _ in range(rows)]

    def edited(lines, every):
        return [f"new {n % 2}" if n % every == 0 else line for n, line in enumerate(lines)]

    return {
        "every other row": (numbered, edited(numbered, 2), rows),
        "all rows": (numbered, [f"{line}!" for line in numbered], 2 * rows),
        "reversed": (numbered, numbered[::-1], 2 * rows - 2),
        "a block added": (numbered, [*"x" * rows, *numbered], rows),
        "equal rows": (["same"] * rows, edited(["same"] * rows, 10), rows // 5),
        "few values": (few_values, edited(few_values, 50), rows // 25),
        "few values, all new": (few_values, [choose("abc") for _ in range(rows)], rows),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        *("every other row", "all rows", "reversed", "a block added"),
        *("equal rows", "few values", "few values, all new"),
    ],
)
def test_the_work_grows_about_as_the_rows_do(kind):
    def steps(rows):
        old, new, longest = tables(kind, rows)
        count = 0

        def trace(*_):
            nonlocal count
            count += 1
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            diff = list(unified_diff(old, new, "old", "new"))
        finally:
            sys.settrace(before)
        assert patched(old, diff) == new
        assert sum(line[0] in "+-" for line in diff[2:]) <= longest
        return count

    assert steps(4000) < 6 * steps(1000)  # quadratic would be 16
