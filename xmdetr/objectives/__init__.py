"""A batch in, named losses out."""
