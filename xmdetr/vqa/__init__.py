"""MDETR with its tokenizer, answers and language, and the files that hold them."""
