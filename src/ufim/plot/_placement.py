"""Where a network's nodes go, so that no label covers another. Lengths are in inches.

A spring layout orders the nodes along each axis. They are spread evenly in that order, and then
boxes that still overlap are nudged apart.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ufim.plot._canvas import optional

_CHARACTER = np.array([0.075, 0.15])  # at the labels' font size
_ROOM_AROUND = 0.35
_LEAST_FRAME = np.array([6.5, 5.0])
_FRAME_PER_BOXES = 3  # in area
_MOST_NUDGES, _LEAST_NUDGE = 300, 0.005


def layout(edges: list[tuple[int, int]], labels: dict[int, str]) -> tuple[dict[int, Any], Any]:
    """Return each node's place, and the width and height of the frame around them."""
    if not edges:
        return {}, _LEAST_FRAME
    networkx = optional("networkx")
    graph = networkx.Graph(edges)
    nodes = list(graph)
    # Weak ties to one more node keep unconnected parts from drifting apart.
    graph.add_edges_from([("centre", node) for node in nodes], weight=0.1)
    springs = networkx.spring_layout(graph, iterations=200, seed=0)
    places = np.array([springs[node] for node in nodes], float)

    lines = [labels.get(node, "").split("\n") for node in nodes]
    sizes = np.array([(max(map(len, text)), len(text)) for text in lines]) * _CHARACTER
    sizes += _ROOM_AROUND
    needed = _FRAME_PER_BOXES * sizes.prod(axis=1).sum() / _LEAST_FRAME.prod()
    frame = _LEAST_FRAME * max(np.sqrt(needed), 1)
    # Ranks along each axis close the gaps that springs leave, and open up the crowds.
    shares = places.argsort(axis=0).argsort(axis=0) / (len(nodes) - 1)
    places = sizes / 2 + shares * (frame - sizes)
    for _ in range(_MOST_NUDGES):
        if np.abs(nudges := _nudges(places, sizes)).max() < _LEAST_NUDGE:
            break
        places = np.clip(places + nudges, sizes / 2, frame - sizes / 2)
    return dict(zip(nodes, places, strict=True)), frame


def _nudges(places: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return a step for each box, straight away from those that it overlaps."""
    apart = places[:, np.newaxis] - places
    overlaps = ((sizes[:, np.newaxis] + sizes) / 2 - np.abs(apart)).min(axis=2).clip(0)
    distances = np.maximum(np.linalg.norm(apart, axis=2), 1e-6)
    return np.einsum("ij,ijk->ik", overlaps / distances / 2, apart)
