"""Success rates, as every evaluation gives them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any


def interval(outcomes: Iterable[bool]) -> list[float]:
    """Returns Wilson's 95% interval for the share that is true."""
    from scipy.stats import binomtest  # It takes half a second, which `--help` should not wait for.

    won = list(map(bool, outcomes))
    return [float(end) for end in binomtest(sum(won), len(won)).proportion_ci(method="wilson")]


def tally(causes: Sequence[str]) -> dict[str, Any]:
    """Returns the figures of episodes, given why each failed, or '' for a success."""
    won, failures = [not cause for cause in causes], dict(Counter(map(str, filter(None, causes))))
    return {"episodes": len(won), "success_rate": sum(won) / len(won), "interval": interval(won), "failures": failures}


def described(result: dict[str, Any], episodes: str) -> str:
    """Returns such figures for people. `episodes` says what they were."""
    failures = ", ".join(f"{count} {cause}" for cause, count in result["failures"].items() if count) or "none"
    rate, spread = f"{result['success_rate']:.1%}", "{:.1%} to {:.1%}".format(*result["interval"])
    return f"Success   {rate} of {result['episodes']} {episodes} (95% interval {spread})\nFailures  {failures}"
