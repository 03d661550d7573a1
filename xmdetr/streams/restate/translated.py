"""Few-shot questions in a language, each paired with its English original by its id."""

from collections.abc import Sequence
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.data.question_files import read_questions
from xmdetr.data.records import picture_id
from xmdetr.restating.restater import Restater
from xmdetr.restating.spelling import plain, tidied
from xmdetr.streams.restate.batches import Pair
from xmdetr.streams.restate.english import checked_words


class Translated:
    def __init__(self, files: Sequence[Path], originals: Sequence[Path]) -> None:
        english = {(q.id, q.picture): q.text for file in originals for q in read_questions(file)}
        self.texts: list[tuple[str, list[str]]] = []
        self.pictures: set[str] = set()
        for file in files:
            for question in read_questions(file):
                if (text := english.get((question.id, question.picture))) is None:
                    raise UserError(
                        f"{file}: question {question.id} has no English original in "
                        f"{', '.join(map(str, originals))}. Give that as --english_questions."
                    )
                words = checked_words(text, f"{file}: the English of question {question.id}")
                self.texts.append((plain(tidied(question.text)), words))
                self.pictures.add(picture_id(question.picture))

    def pairs(self, restater: Restater, lang: str) -> list[Pair]:
        """Less any English word that the restater cannot write, which only held-out ones have."""
        return [
            Pair(text, restater.lexicon.read(text, lang).matches, known)
            for text, words in self.texts
            for known in [[word for word in words if word in restater.word_numbers]]
        ]
