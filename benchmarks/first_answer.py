"""Seconds for `xmdetr.load` with a first answer, and for a further question. Prints JSON."""

import json
import sys
import time
from itertools import pairwise
from statistics import median

from xmdetr import load


def main(source: str, picture: str, *questions: str) -> None:
    times = [time.perf_counter()]
    model = load(source)
    for question in questions:
        model.answer(picture, question)
        times.append(time.perf_counter())
    first, *further = (end - start for start, end in pairwise(times))
    print(json.dumps({"first": first, "further": median(further)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
