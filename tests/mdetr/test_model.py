from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import pad_sequence

from mdetr.config import MdetrConfig, TextConfig
from mdetr.models.backbone import Backbone, architecture_name
from mdetr.models.freezing import specialise
from mdetr.models.mdetr import Mdetr

TEXT = TextConfig(vocab_size=50, hidden_size=16, num_hidden_layers=2, num_attention_heads=2)
SIZES = {"obj": 3, "attr": 4, "rel": 5, "global": 2, "cat": 6}


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    sizes = {"hidden_dim": 16, "nheads": 2, "dim_feedforward": 32, "enc_layers": 2, "dec_layers": 2}
    config = MdetrConfig(SIZES, "timm_test_resnet", text=TEXT, num_queries=3, **sizes)
    return Mdetr(config).eval().requires_grad_(False)


def predict(model, maps, texts, boxes="last"):
    ids = pad_sequence(texts, batch_first=True, padding_value=1)
    return model(maps, model.encode_text(ids, ids != 1), ids != 1, boxes)


samples = st.tuples(st.sampled_from([(2, 3), (3, 2), (20, 30), (25, 34)]), st.integers(2, 70))


@given(st.lists(samples, min_size=2, max_size=6))
def test_an_answer_does_not_depend_on_the_rest_of_its_batch(model, batch):
    torch.manual_seed(0)
    maps = [torch.randn(*shape, 16) for shape, _ in batch]
    texts = [torch.randint(2, 50, (length,)) for _, length in batch]
    together, alone = predict(model, maps, texts), predict(model, maps[-1:], texts[-1:])
    for head, logits in alone.answer_logits.items():
        torch.testing.assert_close(together.answer_logits[head][-1:], logits)
    boxes = together.grounding.boxes_cxcywh[:, -1:]
    torch.testing.assert_close(boxes, alone.grounding.boxes_cxcywh)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.enable_grad])
def test_bf16_attention_leaves_padding_out_too(mode, model):
    torch.manual_seed(0)
    maps = [torch.randn(16, 17, 16), torch.randn(20, 30, 16)]
    texts = [torch.randint(2, 50, (length,)) for length in (4, 40)]
    with torch.autocast("cpu", torch.bfloat16), mode():
        rounded = predict(model, maps, texts, "none").answer_logits
    torch.testing.assert_close(
        rounded, predict(model, maps, texts).answer_logits, atol=0.03, rtol=0
    )


@pytest.mark.parametrize("backbone", ["timm_test_efficientnet", "resnet18"])
def test_only_rough_features_are_rounded(backbone, model):
    torch.manual_seed(0)
    model = Mdetr(replace(model.config, backbone=backbone)).eval()
    model.backbone.requires_grad_(False)
    pixels = torch.randint(256, (1, 64, 96, 3), dtype=torch.uint8)
    expected = model.encode_picture(pixels)
    specialise(model, torch.device("cpu"), torch.bfloat16)
    with torch.autocast("cpu", torch.bfloat16):
        exact, rough = (model.encode_picture(pixels, rough) for rough in (False, True))
    assert (exact - expected).norm() < 1e-5 * expected.norm()
    assert 1e-4 * expected.norm() < (rough - expected).norm() < 0.1 * expected.norm()


def test_old_and_new_timm_names_build_the_same_backbone():
    names = ["timm_tf_efficientnet_b5_ns", "timm_tf_efficientnet_b5.ns_jft_in1k"]
    with torch.device("meta"):
        old, new = (repr(Backbone(name)) for name in names)
    assert old == new
    assert architecture_name(names[0]) == architecture_name(names[1])


@pytest.mark.parametrize(
    "name", ["resnet18", "timm_test_resnet", "timm_tf_efficientnet_b0", "timm_test_convnext"]
)
def test_folding_norms_changes_no_feature(name):
    torch.manual_seed(0)
    backbone, pixels = Backbone(name), torch.randn(1, 3, 64, 96)
    for key, value in backbone.state_dict().items():
        if "running" in key:
            value.uniform_(0.5, 1.5)
    before = backbone(pixels)
    backbone.fold_norms()
    assert before.shape == (1, backbone.channels, 2, 3)
    torch.testing.assert_close(backbone(pixels), before, atol=1e-4, rtol=1e-4)
