"""`Detector`, which turns flows into alerts at a stated false-alarm rate, and the code around it.

Start with detector.py. It puts these parts together:

- `training_rows` and `bursts` choose the rows to learn from.
- `classifiers` and `classifier_score` give a score for known attacks, `novelty` gives one for
  unknown attacks, and `combined_score` makes one score of the two.
- `threshold` holds rows out, and places the threshold by their scores.
- `column_matching` finds the trained columns in new flows, and `model_file` saves and loads.
- `upgrade` keeps the verdicts of older model files.
- `drift` notices changed traffic, `adaptation` learns from a few labels, and `training` tests.
"""
