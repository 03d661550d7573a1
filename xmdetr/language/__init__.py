"""Tokens, embeddings, adapters and code-switching."""
