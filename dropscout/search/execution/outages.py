"""Tells failures that a configuration causes from those of an outage, such as a lost disk."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

from dropscout.errors import StudyError
from dropscout.search.record import Store, Training
from dropscout.spaces.space import Space
from dropscout.training.protocol import Failure

# So many failures in a row call for a probe. It doubles after each probe that succeeds.
FAILURES_TO_PROBE = 3
# With no success to repeat, the search stops after the first number of failures, or after the
# second if they diverged or share a setting that could explain them.
FAILURES_TO_STOP = (6, 30)


class Outages:
    """A failure is in doubt until a training that started after it succeeds.

    A probe repeats a training that succeeded. Its result is never recorded.
    """

    def __init__(self, store: Store, space: Space, trainings: Mapping[int, Training]) -> None:
        self._store, self._space, self._trainings = store, space, trainings
        self._doubted: dict[int, Failure] = {}
        self._failures_to_probe = FAILURES_TO_PROBE
        self.probing = False

    @property
    def doubted(self) -> tuple[int, ...]:
        return tuple(self._doubted)

    def succeeded(self, doubted_at_start: Sequence[int]) -> None:
        for number in doubted_at_start:
            self._doubted.pop(number, None)

    def failed(self, number: int, failure: Failure) -> None:
        self._doubted[number] = failure
        if not self._successes() and len(self._doubted) >= FAILURES_TO_STOP[self._is_explained()]:
            self._stop_without_success()

    def probe_wanted(self, *, last_chance: bool) -> int | None:
        """The training to repeat now, if any. `last_chance`: the study has nothing else to do."""
        due = len(self._doubted) >= self._failures_to_probe or (last_chance and self._errors())
        if self.probing or not due or not (successes := self._successes()):
            return None
        self.probing = True
        return min(successes, key=lambda t: (t.state != "complete", t.seconds)).number

    def probed(self, number: int, failure: Failure | None, doubted_at_start: Sequence[int]) -> None:
        self.probing = False
        if failure is None:
            self._failures_to_probe *= 2
            self.succeeded(doubted_at_start)
        elif count := len(self._doubted):
            self._stop(
                f"{count} training{'s' * (count != 1)} failed, and so did a repeat of trial "
                f"{number}, which had succeeded. Once the cause is mended, the same command "
                f"tries them again. The repeat's error:\n{failure.message}"
            )

    def suspend(self) -> None:
        """A run that is cut short leaves its doubts to the next."""
        self._retry_later(self._errors())

    def close(self) -> None:
        if self._doubted and not self._successes():
            self._stop_without_success()
        self._doubted.clear()

    def _successes(self) -> list[Training]:
        return [t for t in self._trainings.values() if t.state in ("complete", "pruned")]

    def _errors(self) -> list[int]:
        """A training that merely scored nothing finite ran, so it is no sign of an outage."""
        return [n for n, f in self._doubted.items() if f.cause not in ("diverged", "no_score")]

    def _is_explained(self) -> bool:
        failed = [self._trainings[number].configuration for number in self._doubted]
        share_a_setting = any(
            len({repr(configuration.params.get(key)) for configuration in failed}) == 1
            for key in self._space.varied_keys()
        )
        return share_a_setting or len(self._errors()) < len(failed)

    def _stop_without_success(self) -> NoReturn:
        number, first = next(iter(self._doubted.items()))
        self._stop(
            f"all {len(self._doubted)} trainings of this run failed. "
            f"First, trial {number}:\n{first.message}"
        )

    def _stop(self, message: str) -> NoReturn:
        self._retry_later(self.doubted)
        raise StudyError(message)

    def _retry_later(self, numbers: Sequence[int]) -> None:
        self._store.update_header(to_retry=[*self._store.header.to_retry, *numbers])
        self._doubted.clear()
