"""Each paper's protocol, baselines and claims, as the notebooks call them."""
