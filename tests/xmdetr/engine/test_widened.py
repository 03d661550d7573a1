import pytest
import torch
from torch.profiler import profile

from xmdetr.engine import optimizer
from xmdetr.engine.hardware import choose_hardware
from xmdetr.engine.ranks import Ranks


def muon_step(shape):
    """The weight after it, and the number types of its matrix products."""
    weight, ranks = torch.nn.Parameter(torch.zeros(shape)), Ranks(choose_hardware("cpu", "fp32"))
    stepper = optimizer.Optimizer({"w": weight}, {"w": (torch.optim.Muon, 1.0)}, 0, 0, ranks)
    stepper.gradients.normal_(generator=torch.Generator().manual_seed(0))
    with profile(record_shapes=True) as seen:
        stepper.step(1)
    products = [event for event in seen.events() if event.name in ("aten::mm", "aten::addmm")]
    return weight.detach(), {event.input_dtypes[0] for event in products}


@pytest.mark.parametrize("shape", [(12, 96), (96, 12)])
def test_a_cpu_without_bf16_takes_the_same_step_with_fp32_products(shape, monkeypatch):
    monkeypatch.setattr(optimizer, "cpu_has_bf16", lambda: True)
    wanted, narrow = muon_step(shape)
    monkeypatch.setattr(optimizer, "cpu_has_bf16", lambda: False)
    found, wide = muon_step(shape)
    assert (narrow, wide) == ({"c10::BFloat16"}, {"float"})
    assert (found - wanted).norm() < 0.02 * wanted.norm()
