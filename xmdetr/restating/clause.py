"""A rough parse of an English question, enough to put it in another language's order."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from xmdetr.restating.word_classes import Part

_LINKING = (Part.PREPOSITION, Part.RELATIVE, Part.VERB, Part.AUXILIARY)
_NOMINAL = (Part.NOUN, Part.ADJECTIVE, Part.ASKING)


@dataclass
class Chunk:
    """Places in the question: "that is holding" links, and "a red cup" is the body."""

    links: list[int] = field(default_factory=list)
    body: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Clause:
    """In each list, a chunk modifies the one before it."""

    asked: list[Chunk]  # a question phrase that English moved to the front
    auxiliary: list[int]
    subject: list[Chunk]
    predicate: list[Chunk]


def parse(words: Sequence[str], parts: Sequence[Part]) -> Clause:
    places = range(len(parts))
    main = next((n for n in places if _is_main_auxiliary(n, parts)), None)
    if words[0].endswith("'s") and parts[0] is Part.ASKING:
        front, auxiliary, rest = places[:1], [], places[1:]
    elif main is None:
        chunks = _chunks(places, parts)
        cut = next((n for n, c in enumerate(chunks) if _has(c.links, Part.VERB, parts)), None)
        return Clause([], [], chunks[:cut], chunks[cut:] if cut is not None else [])
    else:
        front, auxiliary, rest = places[:main], [main], places[main + 1 :]
    before, after = _chunks(front, parts), _chunks(rest, parts)
    asks = _has(front, Part.ASKING, parts)
    if before and (not asks or not after or after[0].links):
        return Clause([], auxiliary, before, after)
    cut = _predicate_start(after, words, parts, asks)
    return Clause(before, auxiliary, after[:cut], after[cut:])


def _is_main_auxiliary(place: int, parts: Sequence[Part]) -> bool:
    return parts[place] is Part.AUXILIARY and (place == 0 or parts[place - 1] is not Part.RELATIVE)


def _has(places: Sequence[int], part: Part, parts: Sequence[Part]) -> bool:
    return any(parts[place] is part for place in places)


def _chunks(places: Sequence[int], parts: Sequence[Part]) -> list[Chunk]:
    chunks: list[Chunk] = []
    for place in places:
        part, before = parts[place], parts[place - 1]
        is_new = before in _NOMINAL and (
            part in _LINKING
            or part is Part.DETERMINER
            or (part, before) == (Part.ADJECTIVE, Part.NOUN)
        )
        if is_new or not chunks:
            chunks.append(Chunk())
        chunk = chunks[-1]
        if part in _LINKING and not any(parts[n] in _NOMINAL for n in chunk.body):
            chunk.links += [*chunk.body, place]
            chunk.body = []
        else:
            chunk.body.append(place)
    return chunks


def _predicate_start(
    chunks: Sequence[Chunk], words: Sequence[str], parts: Sequence[Part], asks: bool
) -> int:
    """The subject takes every modifier that a likelier predicate leaves to it."""
    later = range(1, len(chunks))
    if not later:
        return len(chunks)
    if words[(chunks[0].body or chunks[0].links)[0]] in ("there", "you", "it"):
        return 1
    free = [n for n in later if not _has(chunks[n].links, Part.RELATIVE, parts)]
    last = chunks[-1]
    if asks:
        is_stranded = not last.body and not _has(last.links, Part.AUXILIARY, parts)
        return later[-1] if is_stranded and later[-1] in free else len(chunks)
    with_verb = [n for n in free if _has(chunks[n].links, Part.VERB, parts)]
    bare = [n for n in free if not chunks[n].links]
    placing = [n for n in free if chunks[n].links and words[chunks[n].links[0]] != "of"]
    return (bare[-1:] or with_verb[-1:] or placing[:1] or [len(chunks)])[0]
