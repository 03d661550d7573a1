"""Every command in the docs parses, and every link leads somewhere."""

import re
import shlex

import pytest

from tests.support.launch import ROOT
from xmdetr.cli import parse

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    text = page.read_text("utf-8").replace("\\\n", " ")
    for command, flags in re.findall(
        r"^(?:torchrun \S+ -m )?xmdetr (\w+)(.*)$", text, re.MULTILINE
    ):
        parse(command, shlex.split(flags, comments=True))
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.+)$", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
