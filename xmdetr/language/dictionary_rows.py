"""The rows and cells of a dictionary file, however its columns are separated."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import regex

from mdetr.errors import UserError
from xmdetr.files import read_lines

TAB, SPACE = "\t", " "

_UNMISTAKABLE = r"=>|->|[=＝→]|\s[-–—]\s"  # no word or translation holds one
_MARK = regex.compile(rf"{_UNMISTAKABLE}|[,;|:，；：]")
_MARK_AFTER_FIRST_CELL = regex.compile(
    rf"""(?:"[^"]*"|\w[\w'’.-]*?)\s*?({_MARK.pattern})|\w.*?({_UNMISTAKABLE})"""
)
_PAIR_WITH_COMMAS = regex.compile(r"[^\s,]+, [^\s,]+,")  # MUSE's "is, ist,"
_QUOTED = regex.compile(r'"[^"]*"')
_WIDE_GAP = regex.compile(r"\s{2,}")
_FIRST_GAP = regex.compile(r'^("[^"]*"|\S+)\s+')


@dataclass(frozen=True)
class Row:
    path: Path
    number: int
    line: str
    cells: list[str]
    separator: str

    def refuse(self, problem: str) -> NoReturn:
        raise UserError(f"{self.path}, line {self.number}: {self.line[:60]!r} {problem}") from None


def read_rows(path: Path) -> tuple[list[Row], str]:
    """The rows that are not empty or comments, and the separator that most of them have."""
    # A tab at the end is kept: "ice cream<TAB>" does not translate "ice".
    lines = [(n, line.lstrip("\ufeff")) for n, line in read_lines(path, strip=" \n")]
    usual = _usual_separator([line.strip() for _, line in lines if _has_content(line)])
    rows, rest = [], iter(lines)
    for number, line in rest:
        if _has_content(line):
            row = Row(path, number, line, [], _separator(line, usual))
            if row.separator == TAB and usual not in (TAB, SPACE) and usual in line:
                row.refuse(f"has a tab as well as the {usual!r} of the other lines. Keep one.")
            row.cells.extend(cell.strip() for cell in _cells(row, rest))
            rows += [row] * any(row.cells)
    if usual in ",;" and all(f"{usual} " in r.line and SPACE in r.cells[0] for r in rows) and rows:
        rows[0].refuse(
            "may be a phrase and its translation, or a word and several. Put a tab after the "
            "English."
        )
    return rows, usual


def _has_content(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _usual_separator(lines: list[str]) -> str:
    """Titles, and the odd line that was typed another way, are outvoted."""
    votes = Counter(map(_own_separator, lines))
    del votes[SPACE]
    for mark, _ in votes.most_common():
        if 2 * sum(mark in line for line in lines) >= len(lines):
            return mark
    for mark in _MARK.findall(lines[0]) if lines else ():  # a file of phrases alone
        if all(mark in line for line in lines):
            return mark
    return SPACE


def _own_separator(line: str) -> str:
    if TAB in (_QUOTED.sub("", line) if '"' in line else line):
        return TAB
    found = not line.replace(SPACE, "").isalpha() and _MARK_AFTER_FIRST_CELL.match(line)
    return found[1] or found[2] if found and not _PAIR_WITH_COMMAS.fullmatch(line) else SPACE


def _separator(line: str, usual: str) -> str:
    own = _own_separator(line if usual == TAB else line.strip())
    if own == SPACE and line.startswith('"') and line.count('"') == 1:  # its row goes on below
        return usual
    if own == TAB and usual != SPACE and usual in line.partition(TAB)[0]:
        return usual  # the tab pads, or is in a note
    if own in (TAB, usual) or usual == SPACE or usual not in line:
        return own
    return own if own != SPACE and line.index(own) < line.index(usual) else usual


def _cells(row: Row, rest: Iterator[tuple[int, str]]) -> list[str]:
    """A quoted cell may go on in the `rest` of the lines."""
    line, separator = row.line.strip(), row.separator
    if separator == SPACE:
        if line.count(SPACE) == 1 and '"' not in line:
            return line.split(None, 1)
        is_aligned = len(_WIDE_GAP.findall(line)) > 1
        line = _WIDE_GAP.sub(TAB, line) if is_aligned else _FIRST_GAP.sub(r"\1\t", line)
        separator = TAB
    elif len(separator) > 1:
        line, separator = line.replace(separator, TAB), TAB
    elif separator == TAB:
        line = row.line
    if '"' not in line:
        return line.split(separator)
    taken = [f"{line}\n"]

    def record() -> Iterator[str]:
        yield taken[0]
        for _, further in rest:
            taken.append(f"{further}\n")
            yield taken[-1]

    try:
        cells = next(csv.reader(record(), delimiter=separator, skipinitialspace=True))
        if len(taken) > 1:  # a stray quote would swallow the rows up to the next one
            next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        row.refuse("opens a quote that is not closed. Close it or remove it.")
    return cells
