"""The best formula of each complexity."""

from collections.abc import Iterator

from abduce.equations.search.judge import Fit

_RUNNERS_UP = 6


class Front:
    def __init__(self) -> None:
        self._fits: dict[float, Fit] = {}
        self.runners_up: list[Fit] = []
        """The best of those that another of their complexity has beaten."""
        self.independence = 1.0
        """The share of the rows that counts as independent evidence."""

    def __iter__(self) -> Iterator[Fit]:
        """By rising complexity."""
        return iter([self._fits[complexity] for complexity in sorted(self._fits)])

    def __len__(self) -> int:
        return len(self._fits)

    def length(self, fit: Fit) -> float:
        return fit.length(self.independence)

    @property
    def pick(self) -> Fit:
        """The formula with the shortest description of the data."""
        return min(self, key=self.length)

    @property
    def closest(self) -> Fit:
        """The pick if every row counted as evidence. It may be a long approximation, which shows more of the law."""
        return min(self, key=Fit.length)

    def add(self, fit: Fit) -> bool:
        """Whether it is the best of its complexity."""
        holder = self._fits.get(fit.complexity)
        wins = holder is None or self.length(fit) + 1e-6 < self.length(holder)
        if wins:
            self._fits[fit.complexity] = fit
        loser = holder if wins else fit
        # The same function comes back in many spellings, all with the same residuals.
        if loser and all(abs(other.noise.nats - loser.noise.nats) > 1e-4 for other in [*self, *self.runners_up]):
            self.runners_up = sorted([*self.runners_up, loser], key=self.length)[:_RUNNERS_UP]
        return wins

    def improving(self) -> list[Fit]:
        """Those that fit better than every simpler one, and the pick."""
        kept: list[Fit] = []
        pick = self.pick if self else None
        for fit in self:
            if fit is pick or not kept or fit.noise.nats < kept[-1].noise.nats:
                kept.append(fit)
        return kept
