import torch
from hypothesis import given
from hypothesis import strategies as st

from xmdetr.language.bridge import fit_map, moments


def fitted(*parts):
    linear = torch.nn.Linear(parts[0][0].shape[1], parts[0][1].shape[1])
    fit_map(linear, sum(moments(*part) for part in parts))
    return linear


@given(st.integers(0, 1000), st.integers(1, 3999))
def test_ridge_regression_finds_a_known_map_from_any_batches(seed, cut):
    torch.manual_seed(seed)
    weight, bias, inputs = torch.randn(3, 5), 10 * torch.randn(3), torch.randn(4000, 5) + 7
    # Columns that are centred, orthogonal and of one variance shrink by just 1 / (1 + ridge).
    inputs = 7 + 60 * torch.linalg.qr(inputs - inputs.mean(0)).Q
    outputs = inputs @ weight.T + bias
    linear = fitted((inputs[:cut], outputs[:cut]), (inputs[cut:], outputs[cut:]))
    torch.testing.assert_close(linear.weight, weight / 1.1, atol=1e-3, rtol=0)
    torch.testing.assert_close(linear(inputs).mean(0), outputs.mean(0), atol=1e-3, rtol=0)


def test_fewer_words_than_features_still_give_a_map():
    torch.manual_seed(0)
    inputs, outputs = torch.randn(4, 20), torch.randn(4, 3)
    assert (fitted((inputs, outputs))(inputs) - outputs).norm() < 0.1 * outputs.norm()
