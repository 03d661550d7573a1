"""What we keep on disk and what it belongs to. None of it needs PyTorch."""
