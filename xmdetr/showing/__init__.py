"""A picture with what the model looked at, as a file, as HTML and on a page."""
