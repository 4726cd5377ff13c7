"""Small pages whose main content takes gigabytes, or minutes, to read."""

DEEP_QUOTES = "<blockquote>" * 190 + "<pre>" + "line\n" * 50_000
MANY_ATTRIBUTES = f"<p {' '.join(f'a{number}=1' for number in range(110_000))}>Text"
