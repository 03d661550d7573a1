"""The comparison models. They share xMDETR's trainer, feature cache, evaluation and packs."""
