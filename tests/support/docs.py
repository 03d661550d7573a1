"""Commands as the docs give them."""

import shlex

from tests.support.launch import ROOT


def code_block(page, after):
    text = (ROOT / page).read_text("utf-8").partition(after)[2]
    return text.split("```")[1].partition("\n")[2]


def commands(page, after):
    return [shlex.split(line, comments=True) for line in code_block(page, after).splitlines()]
