import os
import re
import subprocess
import sys
import tomllib
from random import Random

import pytest

from xmdetr.data.written_questions import KINDS, written_question, written_questions
from xmdetr.files import PACKAGED

WORDS = tomllib.loads((PACKAGED / "questions" / "words.toml").read_text("utf-8"))


@pytest.fixture(scope="module")
def questions():
    return written_questions(40_000, seed=0)


def listed(*slots):
    lists = [table[slot] for table in WORDS.values() for slot in slots if slot in table]
    return {word for words in lists for word in re.split(r",\s+", words.strip())}


def matching(pattern, questions):
    return list(filter(re.compile(pattern).search, questions))


def test_a_seed_gives_the_same_questions_whatever_the_hash_seed():
    code = f"from {written_questions.__module__} import *; print(written_questions(200, 3))"
    for hash_seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        assert printed.strip() == str(written_questions(200, 3))
    assert written_questions(200, 3) != written_questions(200, 4)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_clean_sentences(kind):
    random = Random(0)
    for _ in range(1000):
        assert re.fullmatch(r"[A-Z][\w'-]*(,? [\w'-]+)+[?.]", written_question(kind, random))


def test_the_balance_is_like_that_of_gqa(questions):
    def share(pattern):
        return len(matching(pattern, questions)) / len(questions)

    assert 0.3 < share(r"^(Is|Are|Do|Does) ") < 0.45
    assert 0.04 < share(r"^Who") < 0.1
    assert 0.01 < share(r"^How many") < 0.05
    assert 8 < sum(len(question.split()) for question in questions) / len(questions) < 9
    assert len(set(questions)) > 0.8 * len(questions)


def test_articles_follow_the_sound(questions):
    assert not matching(r"\ba ([aeioAEIO]|umb|ump|ugly|SUV|Xbox)", questions)
    assert not matching(r"\ban ([b-df-hj-np-tv-z]|uniform|utensil)", questions)
    assert matching(r"\ban umbrella", questions)
    assert matching(r"\ba uniform", questions)


def test_verbs_and_articles_agree_in_number(questions):
    assert not matching(r"\b([Ii]s|[Dd]oes) the (men|women|people|shoes|chairs)\b", questions)
    assert not matching(r"\b([Aa]re|[Dd]o) the (man|woman|grass) (?!and\b)\w+\?", questions)
    assert not matching(r"\b(a|this) (men|people|shoes|jeans)\b|\ba broccoli", questions)
    assert not matching(r"\b(men|people) (that|who) (is|wears|holds)\b", questions)
    assert not matching(r"\b(man|woman) (that|who) (are|wear|hold)\b", questions)


def test_nearly_every_listed_word_occurs(questions):
    said = set(re.findall(r"[\w-]+", " ".join(questions)))
    entries = listed("one", "many", "mass", "trait", "color", "material", "activity")
    words = {word for entry in entries for word in entry.split()}
    assert len(words) > 1500
    assert len(words - said) < 0.02 * len(words)
