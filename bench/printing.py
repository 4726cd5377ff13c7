"""Results as plain tables and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from bench.measuring import COMMAND, NGINX, POSTGRES, TEMPORAL, WORKER
from bench.results import Figure, Measurement, Result
from bench.storage import TABLES

MEMORY_PARTS = (WORKER, POSTGRES, TEMPORAL, COMMAND)
CPU_PARTS = (*MEMORY_PARTS, NGINX)
FEWEST_STORED = 500  # tables grow in steps of 8 KB, which swamp fewer pages


def heading(machine: Mapping[str, str], scale: float) -> str:
    lines = [f"{name}: {value}" for name, value in machine.items()]
    if scale != 1:
        lines.append(f"scale: {scale:g} (the headings and targets are those of scale 1)")
    return "\n".join(lines)


def as_text(result: Result) -> str:
    blocks = [f"== {result.scenario}: {result.work}"]
    if rows := result.measurements:
        header = ["", "pages", "s", "pages/s", "CPU ms/page:", *CPU_PARTS, "peak MB:"]
        blocks.append(_table([[*header, *MEMORY_PARTS], *map(_cost_cells, rows)]))
    if stored := [row for row in rows if row.stored and row.pages >= FEWEST_STORED]:
        blocks.append(_table([["stored bytes/row", *TABLES], *map(_storage_cells, stored)]))
    if figures := result.figures:
        cells = [_figure_cells(figure, values, bool(result.faults)) for figure, values in figures]
        blocks.append(_table([["", "measured", "target", "", ""], *cells]))
    return "\n\n".join([*blocks, *_verdicts(result)])


def as_json(result: Result) -> dict[str, Any]:
    return {
        "scenario": result.scenario,
        "work": result.work,
        "skipped": result.skipped,
        "faults": result.faults,
        "figures": [
            asdict(figure) | {"met": figure.met, "runs": values}
            for figure, values in result.figures
        ],
        "measurements": [
            {
                "label": row.label,
                "pages": row.pages,
                "seconds": row.seconds,
                "pages_per_second": row.pace,
                **asdict(row.usage),
                "stored": {table: size._asdict() for table, size in row.stored.items()},
            }
            for row in result.measurements
        ],
    }


def _verdicts(result: Result) -> Iterator[str]:
    yield from (f"FAULT {fault}" for fault in result.faults)
    if result.skipped:
        yield f"Skipped: {result.skipped}"
    elif result.measurements and not result.faults:
        yield "The server's log shows the right pages, each once."


def _cost_cells(row: Measurement) -> list[str]:
    cpu, peak = row.usage.cpu_seconds, row.usage.peak_bytes
    return [
        row.label,
        f"{row.pages:,}",
        f"{row.seconds:.2f}",
        f"{row.pace:,.1f}",
        "",
        *(
            f"{1000 * cpu[part] / row.pages:.2f}" if part in cpu and row.pages else "-"
            for part in CPU_PARTS
        ),
        "",
        *(f"{peak[part] / 1e6:.0f}" if part in peak else "-" for part in MEMORY_PARTS),
    ]


def _storage_cells(row: Measurement) -> list[str]:
    sizes = (row.stored[table] for table in TABLES)
    return [row.label, *(f"{size.bytes / size.rows:,.0f}" if size.rows else "-" for size in sizes)]


def _figure_cells(figure: Figure, values: Sequence[float], void: bool) -> list[str]:
    target = verdict = spread = ""
    if figure.at_least is not None:
        target = f"at least {figure.at_least:g} {figure.unit}"
    elif figure.at_most is not None:
        target = f"at most {figure.at_most:g} {figure.unit}"
    if target:
        verdict = "void" if void else "met" if figure.met else "MISSED"
    if len(values) > 1:
        kind = "worst" if figure.every_run else "median"
        spread = f"{kind} of {len(values)}, {min(values):.4g} to {max(values):.4g}"
    return [
        figure.name,
        f"{figure.value:.4g} {figure.unit}".strip(),
        target.strip(),
        verdict,
        spread,
    ]


def _table(rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for label, *cells in rows
    )
