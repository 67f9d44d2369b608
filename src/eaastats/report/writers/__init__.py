"""One module per format. Each takes a Document and a folder."""
