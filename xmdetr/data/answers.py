"""The answers that each head chooses from."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from mdetr.config import ANSWER_TYPES, UNIFIED_HEAD
from mdetr.errors import UserError
from xmdetr.data.records import loose_form, tidy_text
from xmdetr.files import read_json
from xmdetr.repeats import by_key

UNKNOWN = "unknown"
MOSTLY_UNKNOWN = 0.8
_ENOUGH_TO_TELL = 10


def answer_file_name(split_heads: bool) -> str:
    return "gqa_answer2id_by_type.json" if split_heads else "gqa_answer2id.json"


class AnswerList:
    def __init__(self, by_head: dict[str, list[str]]) -> None:
        self.by_head = by_head
        self.sizes = {head: len(answers) for head, answers in by_head.items()}
        self._classes = {
            head: {answer: index for index, answer in enumerate(answers)}
            for head, answers in by_head.items()
        }
        self._loose_classes = {
            head: {loose_form(answer): index for answer, index in classes.items()}
            for head, classes in self._classes.items()
        }

    def texts(self) -> set[str]:
        return {answer for answers in self.by_head.values() for answer in answers}

    def wanted(self) -> set[str] | None:
        """The answers that can be given, or None if any can."""
        return self.texts() if self.texts() - {UNKNOWN} else None

    def class_of(self, head: str, answer: str) -> int:
        if answer in self._classes[head]:
            return self._classes[head][answer]
        return self._loose_classes[head].get(loose_form(answer), self.sizes[head] - 1)

    def count_unlisted(self, counts: Mapping[str, int]) -> int:
        return sum(
            count
            for answer, count in counts.items()
            if all(self.class_of(head, answer) == size - 1 for head, size in self.sizes.items())
        )

    def require_known(self, counts: Mapping[str, int], place: object) -> None:
        """Answers in another language would score nothing, and teach nothing."""
        total, unlisted = sum(counts.values()), self.count_unlisted(counts)
        if self.wanted() and total >= _ENOUGH_TO_TELL and unlisted > MOSTLY_UNKNOWN * total:
            example = max(counts, key=lambda answer: self.count_unlisted({answer: counts[answer]}))
            raise UserError(
                f"{place}: the model cannot give {unlisted:,} of the {total:,} answers, such as "
                f"{example!r}. Only the questions are translated: write the answers as the model "
                f"does, such as {next(iter(self.by_head.values()))[0]!r}."
            )

    @classmethod
    def empty(cls) -> Self:
        """With this, a model that can write its answers does so freely."""
        return cls({UNIFIED_HEAD: [UNKNOWN]})

    @classmethod
    def read(cls, path: Path) -> Self:
        content = read_json(path, dict[str, int | dict[str, int]])
        typed = not all(isinstance(value, int) for value in content.values())
        heads = (
            {n: content.get(f"answer_{n}") for n in ANSWER_TYPES}
            if typed
            else {UNIFIED_HEAD: content}
        )
        by_head = {}
        for head, classes in heads.items():
            numbered: dict[str, Any] = classes if isinstance(classes, dict) else {}
            last = len(numbered) - 1
            if set(numbered.values()) != set(range(last + 1)) or numbered.get(UNKNOWN) != last:
                raise UserError(
                    f"{path}: the {head} head's answers must be numbered from 0 without gaps, "
                    f"with {UNKNOWN!r} last. See docs/formats.md."
                )
            tidied = by_key(((tidy_text(a), n) for a, n in numbered.items()), path, "the answer")
            by_head[head] = sorted(tidied, key=tidied.__getitem__)
        return cls(by_head)

    @classmethod
    def collect(cls, typed_answers: Iterable[tuple[str | None, str]], split_heads: bool) -> Self:
        """From training questions. An answer seen only without a type goes to the rel head."""
        pairs = {(kind, answer) for kind, answer in typed_answers if answer != UNKNOWN}
        if not split_heads:
            return cls({UNIFIED_HEAD: [*sorted({answer for _, answer in pairs}), UNKNOWN]})
        typed = {answer for kind, answer in pairs if kind}
        pairs |= {("rel", answer) for _, answer in pairs if answer not in typed}
        return cls({n: [*sorted(a for k, a in pairs if k == n), UNKNOWN] for n in ANSWER_TYPES})

    def as_published(self) -> dict[str, int] | dict[str, dict[str, int]]:
        if UNIFIED_HEAD in self._classes:
            return self._classes[UNIFIED_HEAD]
        return {f"answer_{head}": classes for head, classes in self._classes.items()}
