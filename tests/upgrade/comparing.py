"""What a program written against a past release would find changed."""


def breaks(old, new, path=""):
    """Where JSON-like `new` departs from `old`. An object may gain keys, and that is all."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{path}/{key} is gone" for key in old if key not in new]
        pairs = [(key, old[key], new[key]) for key in old if key in new]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        found, pairs = [], zip(range(len(old)), old, new, strict=True)
    else:
        is_same = type(old) is type(new) and old == new
        return [] if is_same else [f"{path} was {old!r} and is {new!r}"]
    return found + [line for key, *pair in pairs for line in breaks(*pair, f"{path}/{key}")]
