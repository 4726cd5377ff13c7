"""Apply an export of chunks to an index in SQLite. Usage: python apply_chunks.py FILE INDEX"""

import json
import sqlite3
import sys
from contextlib import closing


def embed(text: str) -> list[float]:
    return [len(text)]  # call your model here


with closing(sqlite3.connect(sys.argv[2])) as index, index, open(sys.argv[1], "rb") as lines:
    index.execute("CREATE TABLE IF NOT EXISTS chunk (id PRIMARY KEY, url, title, text, sha256)")
    index.execute("CREATE TABLE IF NOT EXISTS embedding (sha256 PRIMARY KEY, vector)")
    embedded = 0
    for row in map(json.loads, lines):
        if row.get("change") == "removed" or row.get("kind") == "page":
            index.execute("DELETE FROM chunk WHERE id GLOB ?", [row["id"] + "*"])
            continue
        index.execute("REPLACE INTO chunk VALUES (:id, :url, :title, :text, :sha256)", row)
        if not index.execute("SELECT 1 FROM embedding WHERE sha256 = :sha256", row).fetchone():
            vector = json.dumps(embed(row["text"]))
            index.execute("INSERT INTO embedding VALUES (?, ?)", (row["sha256"], vector))
            embedded += 1
print(f"Texts embedded: {embedded}")
