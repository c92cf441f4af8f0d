"""Whether one vector of probabilities is frequent: the code that every search asks."""
