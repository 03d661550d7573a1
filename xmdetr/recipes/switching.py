"""Setting up code-switching for a set of English questions."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from xmdetr.batches.questions import switch_question
from xmdetr.data.locations import dictionary_files
from xmdetr.data.question_table import QuestionTable
from xmdetr.data.records import Question
from xmdetr.language.code_switching import CodeSwitcher
from xmdetr.language.dictionary import coverage, most_missed, read_dictionaries
from xmdetr.language.dictionary_file import read_dictionary_file
from xmdetr.language.orthography import WORD, Casing, capitalised, lookup_form
from xmdetr.options import TrainOptions
from xmdetr.recipes.job import Job
from xmdetr.stored import identity
from xmdetr.stored.identity import Input

log = logging.getLogger(__name__)

_SAMPLED_QUESTIONS = 2000


def code_switcher(
    table: QuestionTable, casing: Casing, options: TrainOptions, job: Job
) -> CodeSwitcher:
    words: Counter[str] = Counter()
    for spelling, count in table.spelling_counts.items():
        for word in WORD.findall(spelling):
            words[lookup_form(word)] += count
    files = dictionary_files(options.code_switch_path, options.lang)
    dictionary = read_dictionaries(files, words, casing)
    entries = identity.of_value(
        [pair for file in files for pair in read_dictionary_file(file).pairs]
    )
    job.inputs["dictionaries"] = Input(
        entries, identity.names_of(*files), identity.of_files(*files)
    )
    missed = most_missed(dictionary, words)
    log.info(
        "The dictionary covers %.1f%% of the questions' words.%s",
        100 * coverage(dictionary, words),
        f" Most missed: {', '.join(missed)}." if missed else "",
    )
    return CodeSwitcher(dictionary)


def switched_texts(table: QuestionTable, switcher: CodeSwitcher) -> Iterator[str]:
    """Texts that hold the tokens which code-switched questions will hold."""
    for spelling in table.spelling_counts:
        yield from (spelling, f" {spelling}", *WORD.findall(spelling))
    for translations in switcher.dictionary.values():
        for translation in translations:
            yield from (translation, f" {translation}", capitalised(translation))
    # Without spaces, a word's tokens depend on its neighbours.
    random = Random(0)
    for _ in range(min(_SAMPLED_QUESTIONS, 4 * len(table))):
        yield switcher(
            table[random.randrange(len(table))].text, random.uniform(0.5, 1.5), random
        ).text


def fully_switched(questions: Sequence[Question], switcher: CodeSwitcher) -> list[Question]:
    """The same on every call, so that validations can be compared."""
    return [switch_question(question, switcher, 1, Random(question.id)) for question in questions]
