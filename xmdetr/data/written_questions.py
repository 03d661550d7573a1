"""English questions about photos, from the grammar that packaged/questions/kinds.toml explains."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate
from random import Random
from typing import Any

from xmdetr.files import PACKAGED

# GQA's balanced split in its own proportions, and 15% of what people type.
SHARES = {"query": 43, "verify": 18, "logical": 11, "choose": 10, "compare": 3, "everyday": 15}
KINDS: tuple[str, ...] = tuple(SHARES)
NUMBERS = ("one", "many", "mass")
BEFORE_VOWEL = re.compile(r"\b([Aa]) (?=[aeio]|u(?!ni[fv]|ten|til|se|rin)|suv|xbox)", re.I)

Tree = list[Any]  # of text, and of (opening bracket, alternative trees)
Choices = tuple[tuple[Any, ...], list[float]]  # with cumulative weights
Topic = tuple[str, int, dict[str, str]]  # a class, its number, and the forms of its relation


def written_questions(count: int, seed: int) -> list[str]:
    random = Random(seed)
    kinds = random.choices(KINDS, list(SHARES.values()), k=count)
    return [written_question(kind, random) for kind in kinds]


def written_question(kind: str, random: Random) -> str:
    while True:
        text = _expand(_parsed(f"<thing {{{kind}}}>"), ("", 0, {}), random, set())
        if "#" not in text:  # which marks a verb form that the drawn relation lacks
            text = BEFORE_VOWEL.sub(r"\1n ", re.sub(r" (?=[ ,?.])", "", text.strip()))
            return text[0].upper() + text[1:]


def _expand(tree: Tree, topic: Topic, random: Random, said: set[str]) -> str:
    name, number, forms = topic
    text = ""
    for node in tree:
        if isinstance(node, str):
            text += node
            continue
        bracket, parts = node
        part, inner = parts[0], topic
        if bracket in "([":
            part = random.choice(parts) if bracket == "(" else parts[number % len(parts)]
        elif bracket == "<":
            head, _, rest = part[0].partition(" ")
            part, inner = [rest, *part[1:]], _new_topic(head, topic, random)
        elif part[0].startswith("."):
            part = [forms.get(part[0], "#")]
        else:
            slot = NUMBERS[number] if part[0] == "noun" else part[0]
            choices, is_word = _rule(name, slot)
            draws = (_draw(choices, random) for _ in range(9))  # against "red or red"
            line = next((line for line in draws if not (is_word and line in said)), choices[0][0])
            said.add(line)
            part = _parsed(line)
        text += _expand(part, inner, random, said)
    return text


def _new_topic(head: str, topic: Topic, random: Random) -> Topic:
    if head not in ("subject", "object"):
        name, number = _draw(_nouns(head), random)
        return name, number, {}
    predicate, group = _draw(_relations(topic[0], head), random)
    name, number = _draw(_nouns(group), random)
    plural = NUMBERS[number if head == "subject" else topic[1]] == "many"
    verb, _, link = predicate.partition(" ")
    if "/" not in verb:
        return name, number, {".ing": predicate, ".s": f"{'are' if plural else 'is'} {predicate}"}
    ing, s, base = verb.split("/")
    forms = {".ing": ing, ".s": base if plural else s, ".base": base}
    return name, number, {slot: f"{form} {link}" for slot, form in forms.items()}


def _draw(choices: Choices, random: Random) -> Any:
    return random.choices(choices[0], cum_weights=choices[1])[0]


def _choices(weighted: Iterable[tuple[float, Any]]) -> Choices:
    weights, items = zip(*weighted, strict=True)
    return items, list(accumulate(weights))


@cache
def _file(name: str) -> dict[str, Any]:
    return tomllib.loads((PACKAGED / "questions" / f"{name}.toml").read_text("utf-8"))


def _lines(text: str) -> list[tuple[float, str]]:
    return [(float(weight), line) for weight, line in re.findall(r"(?m)^([\d.]+) ?(.*)", text)]


def _classes(groups: str) -> list[str]:
    tables = _file("words")
    names = groups.split("+")
    return [c for n in names for c in (_classes(tables[n]["of"]) if "of" in tables[n] else [n])]


@cache
def _rule(name: str, slot: str) -> tuple[Choices, bool]:
    """A slot's lines for a class, and whether they are words, of which the first are commonest."""
    for group, table in _file("words").items():
        if slot in table and name in _classes(group):
            words = re.split(r",\s+", table[slot].strip())
            return _choices((1 / (rank + 2), word) for rank, word in enumerate(words)), True
    return _choices(_lines((_file("kinds") | _file("phrases"))[slot])), False


@cache
def _nouns(head: str) -> Choices:
    groups, *wanted = head.split(".")
    weighted = []
    for name in _classes(groups):
        table = _file("words")[name]
        sizes = [len(table.get(number, "")) for number in NUMBERS]
        sizes[1] //= 2  # plurals are asked about less
        for index, number in enumerate(NUMBERS):
            if not wanted or number in wanted:
                weighted.append((table["weight"] * sizes[index] / sum(sizes), (name, index)))
    return _choices(weighted)


@cache
def _relations(name: str, sought: str) -> Choices:
    rows = [(w, line.split(" | ")) for w, line in _lines(_file("relations")["relations"])]
    rows = [(w, row[::-1] if sought == "subject" else row) for w, row in rows]
    return _choices((w, row[1:]) for w, row in rows if name in _classes(row[0]))


@cache
def _parsed(line: str) -> Tree:
    return _alternatives(iter(re.findall(r"[][(){}<>|]|[^][(){}<>|]+", line)))[0]


def _alternatives(tokens: Iterator[str]) -> list[Tree]:
    trees: list[Tree] = [[]]
    for token in tokens:
        if token in ")]}>":
            break
        if token == "|":
            trees.append([])
        else:
            trees[-1].append((token, _alternatives(tokens)) if token in "([{<" else token)
    return trees
