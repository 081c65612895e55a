"""Training and testing a detector on a user's file. Start with `train.train_detector`."""
