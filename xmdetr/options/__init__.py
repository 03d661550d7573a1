"""The options that commands share. The comments on fields are the text of `--help`."""
