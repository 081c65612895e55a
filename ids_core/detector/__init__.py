"""`Detector`, which turns flows into alerts at a stated false-alarm rate.

Start with detector.py. It checks its `inputs`, and puts these parts together:

- `classifiers` give a score for known attacks, `novelty` gives one for unknown attacks, and
  `combined_score` makes one score of the two.
- `threshold` holds rows out, and places the threshold by their scores.
- `drift` notices changed traffic, by its `histograms` and `scales`.
- `adaptation` learns from a few labels on a `pool` of new flows.
- `model_file` saves and loads, and `upgrade` keeps the verdicts of older model files.
"""
