"""From a file to a model: `inputs` samples it, and `train` writes the model and its `result`."""
