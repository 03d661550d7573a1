"""The whole job from Python, in a process that stays the caller's."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import xmdetr
from tests.support.launch import Started, logged
from tests.support.runs import outcome


def whole_job(world, english, folder):
    data = {"vg_img_path": world / "images", "gqa_ann_path": world / "annotations"}
    data |= {"cache_dir": world / "cache", "precision": "fp32", "device": "cpu", "lang": "de"}
    german = {"text_tokenizer_type": world / "xlm-roberta", "mlm_dir": world / "de.txt"}
    german |= {"code_switch_path": world / "en-de.txt", "max_steps": 20, "lr": 3e-3}
    run = xmdetr.train(load=english, **german, **data, batch_size=4, output_dir=folder / "de")
    tuned = xmdetr.finetune(load=run, n_shot=25, epochs=1, **data, output_dir=folder / "tuned")
    results = xmdetr.evaluate(load=tuned, split="dev", **data)
    (folder / f"rank{os.environ['RANK']}.json").write_text(json.dumps(results))


def test_python_does_what_the_commands_do_on_two_ranks(world, english_run, german_run, tmp_path):
    finished = Started(whole_job, world, english_run, tmp_path, ranks=2).wait()
    assert finished.statuses == [0, 0], finished.output
    assert outcome(tmp_path / "de") == outcome(german_run)
    files = ("rank0.json", "rank1.json", "tuned/eval/de-dev/results.json")
    first, second, written = (json.loads((tmp_path / file).read_text()) for file in files)
    best = max(row["accuracy"] for row in logged(tmp_path / "tuned", "validation.jsonl"))
    assert first == second == written and first["accuracy"] == best


def test_it_trains_from_another_thread(english_run, world, tmp_path):
    data = {"vg_img_path": world / "images", "gqa_ann_path": world / "annotations"}
    options = {"lang": "en", "load": english_run, "max_steps": 1, "eval_every": 0, **data}
    job = ThreadPoolExecutor(1).submit(xmdetr.train, **options, device="cpu", output_dir=tmp_path)
    assert xmdetr.load(job.result()).lang == "en"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lang": "de", "max_step": 1}, "Did you mean 'max_steps'"),
        ({"lang": "de", "recipe": "best"}, "'recipe' cannot be 'best'"),
        ({}, "Give lang"),
    ],
)
def test_a_bad_keyword_is_named(options, message):
    with pytest.raises(xmdetr.UserError, match=message):
        xmdetr.train(**options)


HOST = """
import ctypes, logging, os, signal, sys, torch, transformers

def state():
    # glibc maps a block this large by itself, unless its settings were changed.
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    is_mapped = ctypes.c_size_t.from_address(libc.malloc(1 << 26) - 8).value & 2
    levels = [logging.getLogger(name).level for name in ("", "transformers", "timm")]
    switches = torch.backends.cudnn.allow_tf32, torch.get_num_threads(), torch.is_grad_enabled()
    return is_mapped, levels, switches, torch.get_rng_state().tolist(), signal.getsignal(15)

before = state()
import xmdetr
for source in sys.argv[2:]:
    xmdetr.load(source, precision="fp32").answer(sys.argv[1], "Was?")
assert state() == before and before[0]
"""


def test_loading_and_asking_leave_the_process_alone(german_run, blip, world):
    command = [sys.executable, "-c", HOST, world / "images/scene0.jpg", german_run, blip]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
