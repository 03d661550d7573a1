"""MDETR for GQA: the English model, its losses and its picture transforms."""
