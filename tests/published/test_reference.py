"""Each stage against the published code's outputs, within the reference's tolerances."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import xmdetr
from mdetr.losses.matching import match
from mdetr.pictures import evaluation_pixels, normalise
from xmdetr.data.boxes import BoxCollector
from xmdetr.data.records import Caption, Question
from xmdetr.engine.hardware import choose_hardware
from xmdetr.engine.optimizer import ADAMW, Optimizer
from xmdetr.engine.ranks import Ranks
from xmdetr.language.tokens import Tokens, pad_tokens
from xmdetr.streams.captions.batches import CaptionSource
from xmdetr.streams.captions.objective import ContrastiveObjective
from xmdetr.streams.mlm.batches import MaskedBatch
from xmdetr.streams.mlm.objective import MlmObjective
from xmdetr.streams.qa.batches import WHOLE_PICTURE, View, collate_questions
from xmdetr.streams.qa.objective import QaObjective
from xmdetr.vqa.loading import ModelLoader
from xmdetr.vqa.pictures import PictureEncoder, PictureReader, open_picture

CASES = Path(__file__).parents[1] / "reference" / "cases"
HEADS = ("type", "obj", "rel", "attr", "cat", "global")
CPU = Ranks(choose_hardware("cpu", "fp32"))


def cases(checkpoint, kind):
    listed = json.loads((CASES / f"{checkpoint}.cases.json").read_text("utf-8"))["cases"]
    return [
        (c, np.load(CASES / f"{checkpoint}.{c['name']}.npz")) for c in listed if c["kind"] == kind
    ]


def assert_near(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found.detach().cpu().numpy(), expected, rtol=0, atol=tolerance)


@pytest.fixture
def load(checkpoint_file, answers_file):
    return lambda name: ModelLoader(answers=answers_file).load(str(checkpoint_file(name)))


def update(model, objective, batch):
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    optimizer = Optimizer(trained, dict.fromkeys(trained, (ADAMW, 1e-4)), 0, 0, CPU)
    return optimizer.compute_gradients(objective, [batch]).values


@torch.no_grad()
@pytest.mark.parametrize("name", ["mdetr_gqa_eb5", "mdetr_gqa_r101", "xmdetr_eb5"])
def test_every_stage(name, load):
    model = load(name)
    model.requires_grad_(False).place(CPU.hardware.device, torch.float32)
    mdetr = model.mdetr
    for case, expected in cases(name, "forward"):
        tokens = pad_tokens([model.tokenizer.encode(case["question"]).ids])
        assert tokens.ids.tolist() == expected["input_ids"].tolist()
        pixels = evaluation_pixels(open_picture(CASES / case["image"]), 800)[None]
        assert list(pixels.shape[1:3]) == expected["resized_hw"].tolist()
        assert_near(normalise(pixels)[:, :, ::16, ::16], expected["pixels"])
        features = mdetr.encode_picture(pixels)
        assert_near(features[:, ::8, ::2, ::2], expected["backbone"])
        text = mdetr.encode_text(tokens.ids, tokens.keep)
        assert_near(text, expected["text"])
        maps = [mdetr.project(features[0])]
        assert_near(mdetr.fuse(maps, text, tokens.keep).states[:, ::8, ::4], expected["memory"])
        for boxes in ("none", "last"):
            found = mdetr(maps, text, tokens.keep, boxes)
            for head in HEADS:
                assert_near(found.answer_logits[head], expected[f"answer_{head}"])
        assert_near(found.grounding.boxes_cxcywh[-1], expected["pred_boxes"])
        assert_near(1 - found.grounding.scores(), expected["no_object_prob"])
        assert_near(found.grounding.token_logits[-1].argmax(-1), expected["pred_argmax"], 0)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("auto", 0.15)])
def test_python_interface(device, precision, tolerance, checkpoint_file, answers_file):
    source = checkpoint_file("xmdetr_eb5")
    model = xmdetr.load(source, answers=answers_file, precision=precision, device=device)
    case, expected = cases("xmdetr_eb5", "forward")[0]
    answer = model.answer(CASES / case["image"], case["question"])
    for head in HEADS:
        assert_near(answer.logits[head], expected[f"answer_{head}"][0], tolerance)
    head = ("obj", "attr", "rel", "global", "cat")[expected["answer_type"].argmax()]
    assert answer.text == f"{head}{expected[f'answer_{head}'].argmax()}"
    if precision == "fp32":
        assert len(answer.boxes) == (expected["no_object_prob"] <= 0.5).sum()


def test_losses_and_adapter_gradient(load):
    model = load("xmdetr_eb5")
    ((case, expected),) = cases("xmdetr_eb5", "loss")
    model.train_language(model.tokenizer.ids_in(s["question"] for s in case["samples"]))
    model.place(CPU.hardware.device, torch.float32)
    encoder, shown = PictureEncoder(model, CPU.hardware, None), []
    for sample in case["samples"]:
        path, text, head = CASES / sample["image"], sample["question"], sample["answer_head"]
        named = list(zip(sample["boxes_xywh"], sample["spans"], strict=True))
        boxes = BoxCollector(path).boxes("q", text, Image.open(path).size, named)
        question = Question("q", path.name, text, f"{head}{sample['answer']}", head, boxes=boxes)
        shown.append(View(PictureReader(encoder).read(path), WHOLE_PICTURE, [question]))
    batch = collate_questions(shown, model)
    real = batch.targets.boxes.spans.any(-1)
    assert_near(batch.targets.boxes.spans[real], expected["positive_map"], 0)
    assert_near(batch.targets.boxes.boxes_cxcywh[real], expected["target_boxes"])

    predictions = []
    model.mdetr.register_forward_hook(lambda _, __, output: predictions.append(output))
    losses = update(model, QaObjective(model, encoder, 25, aux_loss=False), batch)

    assert_near(predictions[0].grounding.token_logits[-1], expected["pred_logits"])
    pairs = np.stack([expected[f"matched_{part}"] for part in ("sample", "query", "target")])
    assert match(predictions[0].grounding, batch.targets.boxes)[1:].tolist() == pairs.tolist()
    assert losses["loss"] == pytest.approx(expected["loss_total"], rel=1e-5)
    for term in ("ce", "bbox", "giou", *(f"answer_{head}" for head in HEADS)):
        assert losses.get(f"loss_{term}", 0) == pytest.approx(expected[f"loss_{term}"], rel=1e-5)
    down = next(p for name, p in model.named_parameters() if "adapter_down.0.weight" in name)
    assert_near(down.grad, expected["adapter_down_grad"], 5e-3)


@torch.no_grad()
def test_mlm(load):
    model = load("xmdetr_eb5")
    ((_, expected),) = cases("xmdetr_eb5", "mlm")
    model.train_language(range(model.tokenizer.size), ["lm_head"])
    ids, mask, labels = (
        torch.tensor(expected[n]) for n in ("input_ids", "attention_mask", "labels")
    )
    positions = (labels.flatten() >= 0).nonzero()[:, 0]
    batch = MaskedBatch(Tokens(ids, mask.bool()), positions, labels.flatten()[positions])
    objective = MlmObjective(model)
    assert_near(objective.logits(batch)[:, ::500], expected["logits"].reshape(-1, 501)[positions])
    loss = objective(batch)["mlm"] / len(positions)
    assert loss.item() == pytest.approx(expected["loss"], rel=1e-5)


def test_contrastive(load):
    model = load("xmdetr_eb5_contrastive")
    ((case, expected),) = cases("xmdetr_eb5_contrastive", "contrastive")
    model.train_language(model.tokenizer.special_ids, ["projections"])
    model.place(CPU.hardware.device, torch.float32)
    captions = [
        Caption(str(CASES / s["image"]), s["caption_new"], s["caption_en"]) for s in case["samples"]
    ]
    encoder = PictureEncoder(model, CPU.hardware, None, "summary")
    source = CaptionSource(captions, None, model.tokenizer, PictureReader(encoder), 64, CPU, None)
    (batch,) = source.build(captions)
    objective = ContrastiveObjective(model, encoder, CPU)
    vectors = objective.embed(batch)
    for side, key in (("image", "image"), ("en", "text_en"), ("new", "text_new")):
        assert_near(vectors[side], expected[key])
    objective.embed = lambda _: vectors  # spares the backbone a second pass
    losses = update(model, objective, batch)
    for term in ("en_image", "new_image", "en_new"):
        assert losses[f"loss_{term}"] == pytest.approx(expected[f"loss_{term}"], rel=1e-5)
