import pytest


@pytest.fixture(scope="session")
def baseline(encoders):
    """The command for a tiny one, up to its data."""

    def command(name, backbone="vit"):
        roberta, narrow = ["--text_encoder_type", encoders / "roberta"], ["--hidden_dim", 48]
        own = {
            "visualbert": ["--text_encoder_type", encoders / "bert", "--layers", 1],
            "late-fusion": [*roberta, *narrow],
            "cross-attention": [*roberta, *narrow, "--nheads", 2, "--layers", 1],
            "transformer": [*narrow, "--nheads", 2, "--layers", 1],
        }
        vision = ["--backbone", encoders / backbone, "--picture_size", 32] if backbone else []
        return ["baseline", name, *vision, *own.get(name, narrow), "--lr", 1e-2, "--dropout", 0]

    return command
