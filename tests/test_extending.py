"""The example of docs/extending.md, added to a copy of the source as the page says."""

import json
import re
import shutil
import subprocess
import sys

from tests.support.docs import code_block, commands
from tests.support.launch import ROOT, logged

PAGE = "docs/extending.md"


def test_an_objective_takes_one_folder_and_one_line(adapt, tmp_path):
    package = shutil.copytree(ROOT / "xmdetr", tmp_path / "xmdetr")
    (package / "streams/english").mkdir()
    (package / "streams/english/__init__.py").write_text(code_block(PAGE, "## An objective"))
    registry = package / "streams/__init__.py"
    registry.write_text(registry.read_text().replace("}", code_block(PAGE, "in `BUILDERS`:") + "}"))
    ((*_, flag, stream),) = commands(PAGE, "Then run it")
    steps = ["--max_steps", 24, "--eval_every", 0, "--log_every", 1, "--qa_share", 0]
    words = [*adapt, *steps, flag, stream, "--output_dir", "run"]
    subprocess.run([sys.executable, "-m", "xmdetr", *map(str, words)], cwd=tmp_path, check=True)
    losses = [row["loss"] for row in logged(tmp_path / "run") if row["stream"] == "english"]
    assert len(losses) == 6 and losses[-1] < losses[0]
    stage = json.loads((tmp_path / "run/pack/pack.json").read_text())["history"][-1]
    assert stage["settings"]["extra_streams"] == [stream]


def test_the_engine_names_no_stream_recipe_or_model():
    names = r"\b(qa|mlm|distill\w*|contrastive|captions?|shots|paper|bridge|muon|blip|Mdetr\w*)\b"
    for file in (ROOT / "xmdetr/engine").glob("*.py"):
        code = re.sub(r"from mdetr\S* import", "", file.read_text())
        assert not re.search(names, code, re.IGNORECASE), file
