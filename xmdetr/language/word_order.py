"""Code-switched text keeps English word order, and most languages do not."""

from dataclasses import replace
from random import Random

from xmdetr.language.code_switching import Piece, Switched
from xmdetr.language.orthography import WORD, needs_space


def reordered(switched: Switched, random: Random) -> Switched:
    """Cut the words into runs and shuffle those. A closing mark stays at the end."""
    pieces = [piece for piece in switched.pieces if piece.new[0] < piece.new[1]]
    closing = pieces[-1:] if pieces and not WORD.search(switched.text, *pieces[-1].new) else []
    runs: list[list[Piece]] = [[]]
    cut_chance = random.random()
    for piece in pieces[: len(pieces) - len(closing)]:
        runs[-1].append(piece)
        if random.random() < cut_chance:
            runs.append([])
    random.shuffle(runs)
    text, moved = "", []
    for piece in [*(piece for run in runs for piece in run), *closing]:
        written = switched.text[slice(*piece.new)]
        if text and WORD.search(written) and needs_space(text, written):
            text += " "
        moved.append(replace(piece, new=(len(text), len(text) + len(written))))
        text += written
    return Switched(text, moved)
