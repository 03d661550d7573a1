"""BLIP for VQA (Li et al., 2022) as an English model."""
