"""One HTML file about some runs."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from mdetr.errors import UserError
from xmdetr.asking.figure import data_url
from xmdetr.evaluation.report import comparison, grouping, plots
from xmdetr.evaluation.report.results import Result, find_files, find_results
from xmdetr.evaluation.report.tables import accuracy_cells, by_type, in_usual_order, long, wide
from xmdetr.files import written_whole
from xmdetr.markup import csv_table, latex_table, markdown_table
from xmdetr.stored.ownership import require_ours
from xmdetr.stored.run_config import is_run

log = logging.getLogger(__name__)

_SIGNATURES = {
    "accuracy.md": "| Questions | Method | Shots | Seeds |",
    "accuracy.tex": "Questions & Method & Shots & Seeds &",
    "accuracy.csv": "questions,method,shots,lang,accuracy,stdev,seeds",
    "answers.csv": "id,picture,question,answer,",
}


def write_report(
    galleries: Callable[[], Any] | None,
    *,
    runs: Sequence[Path],
    output: Path,
    tables: Path | None,
    compare: tuple[Path, Path] | None,
) -> None:
    if output.is_dir() or output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{output} is no HTML file. Give an --output like report.html.")
    tables_at = [tables / name for name in _SIGNATURES if tables]
    for path in (output, *tables_at):
        require_ours(path, _is_ours, "--tables" if path in tables_at else "--output")
    notes: list[str] = []
    results = find_results(runs, notes)
    logs = [log for log in find_files(runs, "metrics.jsonl") if is_run(log.parent)]
    if not (results or logs or notes):
        raise UserError(
            f"There are no runs or results in {', '.join(map(str, runs))}. Train or evaluate first."
        )
    rows = grouping.rows(results)
    notes += [] if results else ["Nothing is scored yet. Run `xmdetr evaluate`."]
    cells, texts, page = accuracy_cells(rows), {}, dict[str, Any]()
    if results:
        page["accuracy"] = table = wide(cells)
        texts["accuracy.md"], texts["accuracy.tex"] = markdown_table(table), latex_table(table)
        texts["accuracy.csv"] = csv_table(long(cells))
        print(texts["accuracy.md"])
    types = {kind: by_type(rows, kind) for kind in ("structural", "semantic", "answer")}
    page["types"] = {kind: table for kind, table in types.items() if table}
    page |= {"few_shot": plots.few_shot_curves(cells), "losses": plots.loss_curves(logs)}

    pair = comparison.named_pair(compare, notes) if compare else comparison.best_pair(results)
    with _noting(None if compare else notes):
        page["comparison"] = pair and comparison.compared(*pair)
        if listed := pair or results[:1]:
            texts["answers.csv"] = csv_table(comparison.answer_table(listed))
    page |= _details(_best_by_language(rows), galleries() if galleries and rows else None, notes)

    notes = list(dict.fromkeys(notes))
    contents = {
        name: text.encode("utf-8-sig" if name.endswith(".csv") else "utf-8")
        for name, text in texts.items()
    }
    downloads = {name: data_url("text/plain", content) for name, content in contents.items()}
    source = files("xmdetr.evaluation.report").joinpath("page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True)
    _write(
        output,
        template.render(page, notes=notes, files=texts, downloads=downloads).strip().encode(),
    )
    for path in tables_at:
        if path.name in contents:
            _write(path, contents[path.name])
        else:  # an earlier report's would pass for this one's
            path.unlink(missing_ok=True)
    for note in notes:
        log.warning("%s", note)
    print(f"Wrote {output}")


def _best_by_language(rows: dict[grouping.Row, list[Result]]) -> dict[str, Result]:
    named = [(result, row) for row, results in rows.items() for result in results]
    named.sort(key=lambda pair: (not pair[0].scores.seen_pictures, pair[0].accuracy))
    best = {result.lang: (result, row) for result, row in named}
    ordered = (best[lang] for lang in in_usual_order(best))
    return {f"{r.lang}: {row.label}, {row.shots} shots ({row.questions})": r for r, row in ordered}


def _details(best: dict[str, Result], galleries: Any, notes: list[str]) -> dict[str, Any]:
    frequencies, examples = [], {}
    for title, result in best.items():
        with _noting(notes):
            frequencies.append(plots.answer_frequencies(result, title))
            if galleries:
                examples[title] = galleries.examples(result, notes)
    return {"frequencies": frequencies, "galleries": examples}


@contextmanager
def _noting(notes: list[str] | None) -> Iterator[None]:
    """Results are often copied off a cluster without their data. The tables still stand."""
    try:
        yield
    except UserError as error:
        if notes is None:
            raise
        notes.append(f"Left out of this report: {error}")


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURES.get(path.name, "<title>xMDETR report</title>").encode() in file.read(
            1000
        )


def _write(path: Path, content: bytes) -> None:
    with written_whole(path) as scratch:
        scratch.write_bytes(content)
