"""However an update is split over micro-batches and ranks, it is the same update."""

import json
import math
import os
from collections import Counter
from functools import partial
from itertools import pairwise

import pytest
import torch

from tests.support.agents import agent
from tests.support.faults import before_each_call
from tests.support.launch import Started, free_port, logged, run
from tests.support.runs import SHORT_TRAINING, outcome
from xmdetr.cli import main
from xmdetr.engine.optimizer import Optimizer

PLAIN = ["--eval_every", 0, "--log_every", 1, "--gradient_accumulation", 1]


def recorded(folder, *arguments, ranks=1):
    """For each rank and step: its batches' counts, then the gradient and the weights before it."""
    command = [*map(str, [*arguments, "--output_dir", folder])]
    finished = Started(_recording, command, folder, ranks=ranks).wait()
    assert not any(finished.statuses), finished.output
    return [torch.load(folder / f"rank{rank}.pt") for rank in range(ranks)]


def _recording(command, folder):
    steps = []

    def note_batches(_optimizer, _objective, batches):
        counts = Counter(samples=sum(batch.num_samples for batch in batches))
        for batch in batches:
            counts.update(batch.counts)
        steps.append({"counts": dict(counts)})

    def note_update(optimizer, _rate):
        weights = torch.cat([p.detach().flatten() for p in optimizer.parameters.values()])
        steps[-1] |= {"gradient": optimizer.gradients.clone(), "weights": weights}

    before_each_call("gradients", note_batches)
    before_each_call("update", note_update)
    main(command)
    torch.save(steps, folder / f"rank{os.environ['RANK']}.pt")


def assert_same_gradients(steps, expected):
    for step, wanted in zip(steps, expected, strict=True):
        assert (step["gradient"] - wanted["gradient"]).norm() <= 1e-3 * wanted["gradient"].norm()


@pytest.fixture(scope="module")
def every_stream(adapt, world):
    streams = ["--contrastive_path", world / "captions.json", "--n_shot", 25, "--aux_loss"]
    # So low a rate keeps rounding from growing over the steps.
    return [*adapt, *streams, *PLAIN, "--max_steps", 10, "--lr", 1e-7, "--clip_max_norm", 0]


@pytest.fixture(scope="module")
def in_one_batch(every_stream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    (steps,) = recorded(folder, *every_stream, "--batch_size", 4)
    assert {row["stream"] for row in logged(folder)} >= {"qa", "mlm", "contrastive", "shots"}
    return folder, steps


@pytest.mark.parametrize(("accumulation", "ranks"), [(2, 1), (1, 2)])
def test_splitting_an_update_keeps_its_gradient(
    accumulation, ranks, every_stream, in_one_batch, tmp_path
):
    folder, expected = in_one_batch
    split = ["--batch_size", 2, "--gradient_accumulation", accumulation]
    for steps in recorded(tmp_path, *every_stream, *split, ranks=ranks):
        assert_same_gradients(steps, expected)
    losses = [[row["loss"] for row in logged(one)] for one in (tmp_path, folder)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


def test_a_rank_with_nothing_to_score_keeps_in_step(adapt, world, tmp_path):
    questions = json.loads((world / "annotations/finetune_gqa_train_balanced.json").read_text())
    boxed = {box["image_id"]: box for box in questions["annotations"]}
    unboxed = next(row for row in questions["images"] if row["id"] not in boxed)
    three = {"images": [*questions["images"][:2], unboxed], "annotations": [boxed[0], boxed[1]]}
    (tmp_path / "three.json").write_text(json.dumps(three))
    captions = json.loads((world / "captions.json").read_text())[:3]
    captions = [one | {"image": str(world / one["image"])} for one in captions]
    (tmp_path / "captions.json").write_text(json.dumps(captions))
    (tmp_path / "words.txt").write_text("Der Kreis ist rot.\nKreis\n")
    command = [
        *(*adapt, *PLAIN, "--max_steps", 16, "--lr", 1e-7, "--mlm_dir", tmp_path / "words.txt"),
        *("--train_questions", tmp_path / "three.json"),
        *("--contrastive_path", tmp_path / "captions.json"),
    ]
    ranks = recorded(tmp_path / "four", *command, "--batch_size", 1, ranks=4)
    (alone,) = recorded(tmp_path / "one", *command, "--batch_size", 4)

    rows, lacked = logged(tmp_path / "four"), set()
    for row, whole, *parts in zip(rows, alone, *ranks, strict=True):
        assert math.isfinite(row["loss"])
        assert all(torch.equal(part["weights"], parts[0]["weights"]) for part in parts)
        for counts in (part["counts"] for part in parts):
            names = [name for name, n in whole["counts"].items() if n and not counts.get(name)]
            lacked |= set(names) if counts["samples"] else {f"all of {row['stream']}"}
    assert lacked >= {"mlm", "bbox", "answer_attr", "all of qa", "all of contrastive"}
    assert_same_gradients(ranks[0], alone)


def test_each_loss_term_moves_the_weights(every_stream, tmp_path):
    command = [*map(str, [*every_stream, "--batch_size", 16, "--output_dir", tmp_path])]
    finished = Started(_recording_terms, command, tmp_path / "norms.json").wait()
    assert finished.statuses == [0], finished.output
    norms = json.loads((tmp_path / "norms.json").read_text())
    terms = {key[5:] for row in logged(tmp_path) for key in row if key.startswith("loss_")}
    assert terms >= {"new_image", "en_image", "en_new", "mlm", "ce", "bbox", "giou", "answer_type"}
    assert [term for term in terms if not norms[term] > 0] == []


def _recording_terms(command, path):
    """The gradient that the optimizer finds with all other terms' weights at 0."""
    norms, compute = Counter(), Optimizer.compute_gradients

    def each_term_alone(optimizer, objective, batches):
        for term in [name for name in batches[0].counts if not norms[name]]:
            alone = partial(objective)
            alone.weights = {name: x * (name == term) for name, x in objective.weights.items()}
            norms[term] += compute(optimizer, alone, batches).values["grad_norm"]

    before_each_call("gradients", each_term_alone)
    main(command)
    path.write_text(json.dumps(norms))


def test_warm_up_schedule_and_clipping_reach_the_update(adapt, tmp_path):
    command = [*adapt, *PLAIN, "--max_steps", 5, "--batch_size", 4, "--lr", 1e-3]

    def train(name, *flags):
        (steps,) = recorded(tmp_path / name, *command, *flags)
        rates = [row["lr"] / 1e-3 for row in logged(tmp_path / name)]
        moves = [(b["weights"] - a["weights"]).norm().item() for a, b in pairwise(steps)]
        return rates, moves, [step["gradient"].norm().item() for step in steps]

    rates, moves, norms = train(
        "plain", "--schedule", "constant", "--warmup_steps", 0, "--clip_max_norm", 0
    )
    assert rates == [1] * 5 and min(norms) > 0.02
    rates, warm_moves, _ = train(
        "warm", "--schedule", "constant", "--warmup_steps", 4, "--clip_max_norm", 0
    )
    assert rates == pytest.approx([0.25, 0.5, 0.75, 1, 1])
    assert warm_moves[0] == pytest.approx(moves[0] / 4, rel=1e-2)
    rates, falling_moves, _ = train(
        "linear", "--schedule", "linear", "--warmup_steps", 0, "--clip_max_norm", 0
    )
    assert rates == pytest.approx([1, 0.8, 0.6, 0.4, 0.2])
    assert falling_moves[:2] == pytest.approx([moves[0], 0.8 * moves[1]], rel=1e-2)
    assert train("clipped", "--clip_max_norm", 0.01)[2] == pytest.approx([0.01] * 5, rel=1e-2)


@pytest.mark.parametrize(("count", "rank_counts"), [(7, (2, 3)), (1, (2,))])
def test_predictions_do_not_depend_on_the_ranks(
    count, rank_counts, german_run, world, tiny, tmp_path
):
    questions = json.loads((world / "annotations/fewshot/de/test.json").read_text())
    chosen = dict(list(questions.items())[::3][:count])
    (tmp_path / "questions.json").write_text(json.dumps(chosen))
    command = ["evaluate", "--load", german_run, "--questions", tmp_path / "questions.json", *tiny]

    def predictions(ranks):
        run(*command, "--batch_size", 2, "--output_dir", tmp_path / str(ranks), ranks=ranks)
        return json.loads((tmp_path / str(ranks) / "predictions.json").read_text())

    expected = predictions(1)
    assert [one["questionId"] for one in expected] == list(chosen)
    for ranks in rank_counts:
        assert predictions(ranks) == expected


def test_two_nodes_match_one_node_with_two_ranks(adapt, tmp_path):
    command = [*adapt, *SHORT_TRAINING, "--output_dir"]
    run(*command, tmp_path / "one", ranks=2)
    launcher = ["--nnodes=2", "--nproc_per_node=1", f"--master_port={free_port()}"]
    with (
        agent([*launcher, "--node_rank=0"], [*command, tmp_path / "two"]) as first,
        agent([*launcher, "--node_rank=1"], [*command, tmp_path / "two"]) as second,
    ):
        outputs = [node.communicate(timeout=600)[0] for node in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), outputs
    assert outcome(tmp_path / "two") == outcome(tmp_path / "one")
