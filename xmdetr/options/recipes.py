"""What each recipe gives to the options that the user leaves open."""

from xmdetr.options.common import Recipe

Defaults = dict[str, object]

_PUBLISHED: Defaults = {
    **{"lr": 1e-4, "schedule": "constant", "warmup_steps": 0},
    **{"max_steps": 100_000, "gradient_accumulation": 2, "adapter_optimizer": "adamw"},
    **{"eval_every": 2000, "answer_kl_coef": 0.5},
    **{"qa_share": 1.0, "mlm_share": 1.0, "distill_share": 0.0, "reorder_rate": 0.7},
}
TRAINING: dict[Recipe, Defaults] = {
    "paper": _PUBLISHED,
    "default": _PUBLISHED | {"lr": 1e-3, "schedule": "linear", "distill_share": 2.0},
    "bridge": {
        **_PUBLISHED,
        **{"lr": 2.5e-3, "schedule": "linear", "warmup_steps": 5},
        **{"max_steps": 700, "gradient_accumulation": 1, "adapter_optimizer": "muon"},
        **{"qa_share": 0.0, "mlm_share": 0.0, "distill_share": 2.0, "reorder_rate": 0.5},
        "reduction_factor": 8,
    },
}

_PUBLISHED_FEW_SHOT: Defaults = {"lr": 2e-4, "schedule": "constant", "epochs": 10}
FEW_SHOT: dict[Recipe, Defaults] = {
    "paper": _PUBLISHED_FEW_SHOT,
    "default": _PUBLISHED_FEW_SHOT,
    "bridge": {"lr": 3e-5, "schedule": "linear", "epochs": 3},
}
