"""The model's inputs: which variables they are, and their shapes, as far as the caller, the files and the graph say."""
