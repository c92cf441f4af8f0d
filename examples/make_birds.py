"""Write birds.csv and birds_heard.csv: a made-up sound survey of 1,500 recordings.

The first has a classifier's scores, which run too high, and the second what is really there.
Species are independent given the site and the hour, but for two things: cuckoos go with warblers,
and jays and crows call when there is a hawk. Wind with rain makes the scores less telling.
"""

from pathlib import Path

import numpy as np

N_RECORDINGS = 1500
SITES, HOURS = ["farm", "marsh", "wood"], ["dawn", "noon"]
RATES = {  # at each site; the birds' are halved at noon
    "skylark": [0.6, 0.05, 0.02],
    "sparrow": [0.6, 0.1, 0.1],
    "warbler": [0.1, 0.6, 0.1],
    "coot": [0.02, 0.6, 0.02],
    "cuckoo": [0.03, 0.03, 0.03],
    "wren": [0.15, 0.15, 0.7],
    "jay": [0.05, 0.05, 0.3],
    "crow": [0.2, 0.1, 0.1],
    "hawk": [0.2, 0.2, 0.2],
    "wind": [0.35, 0.35, 0.35],
    "rain": [0.3, 0.3, 0.3],
}
FOLLOWERS = [("cuckoo", "warbler", 0.7), ("jay", "hawk", 0.85), ("crow", "hawk", 0.6)]

random = np.random.default_rng(0)
site, hour = random.integers(3, size=N_RECORDINGS), random.integers(2, size=N_RECORDINGS)
heard = {}
for sound, rates in RATES.items():
    rate = np.array(rates)[site] / (1 if sound in ("wind", "rain") else 1 + hour)
    heard[sound] = random.random(N_RECORDINGS) < rate
for follower, leader, rate in FOLLOWERS:
    heard[follower] |= heard[leader] & (random.random(N_RECORDINGS) < rate)

truth = np.column_stack(list(heard.values()))
clarity = np.full(truth.shape, 5.0)
clarity[heard["wind"] & heard["rain"], :-2] = 3
evidence = clarity * (truth - 0.5) + random.normal(size=truth.shape)
scores = 1 / (1 + np.exp(-1.6 * evidence - 0.3))


def write(name, header, *columns):
    lines = [header, *zip(*columns, strict=True)]
    Path(__file__).with_name(name).write_text("".join(",".join(line) + "\n" for line in lines))


ids = [f"R{number:04}" for number in range(1, N_RECORDINGS + 1)]
facts = np.array(SITES)[site], np.array(HOURS)[hour]
write(
    "birds.csv", ["id", "site", "hour", *RATES], ids, *facts, *np.char.mod("%g", scores.round(2).T)
)
write("birds_heard.csv", ["id", *RATES], ids, *np.char.mod("%d", truth.T))
