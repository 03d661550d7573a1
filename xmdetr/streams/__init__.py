"""One folder an objective: its batches, its losses and its validation. See docs/extending.md."""

# Those that `train` can run, in the order of their turns.
BUILDERS = {
    "qa": "xmdetr.streams.qa:SwitchedQa",
    "distill": "xmdetr.streams.distill:Distillation",
    "mlm": "xmdetr.streams.mlm:MaskedText",
    "contrastive": "xmdetr.streams.captions:Captions",
    "shots": "xmdetr.streams.qa:Shots",
}
