"""Figures with their spread, verdicts against targets, and the Markdown tables that show them."""

import math
import statistics
from dataclasses import dataclass, field

Figures = dict[str, list[float]]  # by profiler, one for each round

# Student's t for a 95% interval, by degrees of freedom. A number in between takes the wider one.
STUDENT = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 9: 2.26, 14: 2.14, 19: 2.09, 29: 2.05}


@dataclass
class Result:
    measure: str
    ours: str = ""
    reference: str = ""
    ratio: str = ""
    target: str = ""
    verdict: str = ""
    others: list[str] = field(default_factory=list)


def number(value: float) -> str:
    """Three significant digits, or all those before the point."""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(decimals, 0)}f}"


def spread(values: list[float], unit: str = "") -> str:
    middle = f"{number(statistics.median(values))}{unit}"
    return middle if min(values) == max(values) else f"{middle} ({number(min(values))} to {number(max(values))})"


def interval(values: list[float]) -> tuple[float, float]:
    """The 95% interval of the mean."""
    if len(values) < 2:
        return -math.inf, math.inf
    factor = STUDENT[max(degrees for degrees in STUDENT if degrees < len(values))]
    margin = factor * statistics.stdev(values) / math.sqrt(len(values))
    return statistics.mean(values) - margin, statistics.mean(values) + margin


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def against(measure: str, unit: str, figures: Figures, ours: str, reference: str, limit: float) -> Result:
    """Compares the median of the rounds' ratios with `limit`. The other profilers get their ratios too."""

    def ratio(name: str) -> float:
        return statistics.median(one / other for one, other in zip(figures[name], figures[reference]))

    return Result(
        measure,
        spread(figures[ours], unit),
        f"{reference}: {spread(figures[reference], unit)}",
        f"{number(ratio(ours))}x",
        f"at most {limit:.3g}x",
        verdict(ratio(ours) <= limit),
        [
            f"{name}: {spread(values, unit)}, {number(ratio(name))}x"
            for name, values in figures.items()
            if name not in (ours, reference)
        ],
    )


def within(measure: str, unit: str, values: list[float], limit: float) -> Result:
    is_met = statistics.median(values) <= limit
    return Result(measure, spread(values, unit), target=f"at most {limit:g}{unit}", verdict=verdict(is_met))


def table(heads: list[str], lines: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [heads, ["---"] * len(heads), *lines])


def markdown(results: list[Result]) -> str:
    text = table(
        ["Measure", "ebprof", "Reference", "Ratio", "Target", "Verdict"],
        [[each.measure, each.ours, each.reference, each.ratio, each.target, each.verdict] for each in results],
    )
    others = [[each.measure, "; ".join(each.others)] for each in results if each.others]
    return f"{text}\n{table(['Measure', 'In the same run'], others)}" if others else text
