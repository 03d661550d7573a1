"""One reader a file format, each giving plain records; sampling; the feature cache."""
