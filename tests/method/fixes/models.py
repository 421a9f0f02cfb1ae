"""A simulated model for the decisions that take an `ask`."""

from collections import defaultdict
from random import Random


class Model:
    """`chance` gives that of a pass from a variant and a question. None is an answer with no verdict."""

    def __init__(self, seed, chance):
        self._random, self._chance, self.given = Random(seed), chance, defaultdict(list)

    @property
    def answers(self):
        return sum(map(len, self.given.values()))

    def ask(self, wanted):
        for key, times in wanted.items():
            while len(self.given[key]) < times:
                chance = self._chance(*key)
                passed = chance is not None and self._random.random() < chance
                self.given[key].append("error" if chance is None else "passed" if passed else "failed")
        return {key: self.given[key][:times] for key, times in wanted.items()}
