"""One visitor's runs: the page's own, its neighbours, its experiments and other models'.

A run is found by its model, data, initial time and changes. Its spec's digest needs the input
frames, which may be in the cloud, so a job computes it. The stores and the queues are keyed by that
digest.
"""

from weakref import WeakValueDictionary

import numpy as np

from graphcast.model import Change
from graphcast_explorer.session.catalogue import Pairing
from graphcast_explorer.session.run import Run


class Runs:
    """Equal specifications give the same run, for as long as anything refers to it."""

    def __init__(self) -> None:
        self._runs: WeakValueDictionary[tuple, Run] = WeakValueDictionary()

    def of(self, pairing: Pairing, init: np.datetime64, changes: tuple[Change, ...] = ()) -> Run:
        return self._runs.setdefault((pairing, init, changes), Run(self.of, pairing, init, changes))
