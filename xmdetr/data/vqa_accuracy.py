"""VQA's accuracy (Antol et al., 2015), which compares an answer with ten people's."""

import re
from collections.abc import Sequence
from functools import lru_cache

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_COMMA_IN_NUMBER = re.compile(r"\d,\d")
_FULL_STOP = re.compile(r"\.(?!\d)")
_ARTICLES = ("a", "an", "the")
_NUMBERS = "zero one two three four five six seven eight nine ten"
# Left out are those that are another word without the apostrophe, such as it's and we'll.
_STEMS = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were "
    "wo would",
    "n't've": "could had might should would",
    "'ve": "could might must not should would they we what where who you",
    "'d": "he how it somebody someone something there they where who you",
    "'d've": "he it she somebody someone something there they we who you",
    "'ll": "how it somebody someone something they what who why you",
    "'s": "he how somebody someone that there what when where who why",
    "'re": "there they what why you",
}
_CONTRACTIONS = [
    *(stem + ending for ending, stems in _STEMS.items() for stem in stems.split()),
    *("ma'am", "o'clock", "'twas", "y'all", "y'all'll", "y'all'd've"),
]
_SPELLINGS = {
    **{word: str(number) for number, word in enumerate(_NUMBERS.split())},
    "none": "0",
    # A contraction that lacks one of its apostrophes.
    **{
        word[:place] + word[place + 1 :]: word
        for word in _CONTRACTIONS
        for place, character in enumerate(word)
        if character == "'"
    },
}


@lru_cache(maxsize=200_000)
def normalised(answer: str) -> str:
    text = plain = " ".join(answer.lower().split())
    for mark in _MARKS:
        # A mark between two words parts them, unless it also stands beside a space.
        vanishes = f"{mark} " in text or f" {mark}" in text or _COMMA_IN_NUMBER.search(text)
        plain = plain.replace(mark, "" if vanishes else " ")
    words = _FULL_STOP.sub("", plain).split()
    return " ".join(_SPELLINGS.get(word, word) for word in words if word not in _ARTICLES)


def vqa_accuracy(answer: str, human_answers: Sequence[str]) -> float:
    matches = sum(normalised(one) == normalised(answer) for one in human_answers)
    return accuracy_of_matches(matches, len(human_answers))


def accuracy_of_matches(matches: int, people: int) -> float:
    """min(matches / 3, 1), averaged over the sets that leave one person out."""
    return (matches * min(matches - 1, 3) + (people - matches) * min(matches, 3)) / (3 * people)
