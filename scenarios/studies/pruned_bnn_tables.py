"""The pruned-BNN study's results, laid out as the paper's Tables 3 to 7 and Figure 5."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Any

import plotly.graph_objects as go

from foundation.report import Section
from scenarios.studies.pruned_bnn_paper import DataSet
from twins.can_ids.layers import CONVOLUTIONS, PAPER_CHANNELS
from twins.can_ids.recipe import Pruning
from twins.can_ids.training.pruning import RATIOS

Result = dict[str, Any]
Row = list[object]


def sections(sets: Sequence[DataSet], results: dict[str, Result], origin: str) -> list[Section]:
    note = f"Each cell is ours (the paper's). {origin}"
    tables = (
        (
            "Table 3: the sliding window",
            "Our accuracies are on separate drives or stretches. The leaky one is the same model's "
            "on a random fifth of the overlapping windows, which is how the paper tests.",
            ("shift", "windows apart", "overlapping", "accuracy apart", "overlapping", "leaky"),
            _sliding,
        ),
        (
            "Table 4: pruning",
            "A cut is kept if validation accuracy stays within the tolerance. The paper's ATK&DEF "
            "row is a cut that it rejected.",
            ("cuts kept", "accuracy", "change", "weights removed"),
            _pruning,
        ),
        (
            "Table 5: pruning by layer",
            "",
            ("layer", "weights removed", "activations removed"),
            _layers,
        ),
        (
            "Table 6: coarse to fine",
            "",
            ("attack", "accuracy", "precision", "recall", "F1"),
            _scores,
        ),
        ("Table 7: confusion counts", "", ("attack", "TP", "TN", "FP", "FN"), _counts),
        (
            "Attack or not, beside the rule baseline",
            "The paper has no such table.",
            ("detector", "F1", "false alarms", "windows missed"),
            _baseline,
        ),
        ("Figure 5: the largest cut that keeps 90%", "", CONVOLUTIONS[:-1], _ratios),
    )
    return [
        *(
            Section(
                title,
                f"{note} {remark}".strip(),
                ("data", *header),
                [[each.name, *row] for each in sets for row in rows(each, results[each.name])],
            )
            for title, remark, header, rows in tables
        ),
        *(
            Section(
                f"Figure 5: sensitivity, {each.name}",
                origin,
                figure=_sensitivity(results[each.name]),
            )
            for each in sets
        ),
    ]


def _beside(share: float | None, published: float | None, digits: int = 2) -> str:
    """Ours as a share, and the paper's in percent."""
    ours = "-" if share is None else f"{100 * share:.{digits}f}%"
    return ours if published is None else f"{ours} ({published:.{digits}f}%)"


def _sliding(paper: DataSet, result: Result) -> Iterator[Row]:
    yield [
        paper.shift,
        *(
            f"{ours:,} ({its:,})"
            for ours, its in zip(result["windows"], paper.windows, strict=True)
        ),
        _beside(result["accuracy_without_overlap"], paper.accuracy[0]),
        _beside(result["accuracy"], None),
        _beside(result["leaky_accuracy"], paper.accuracy[1]),
    ]


def _kept(result: Result) -> list[Result]:
    return [cut for cut in result["cuts"] if cut["kept"]]


def _pruning(paper: DataSet, result: Result) -> Iterator[Row]:
    iterations, accuracy, change, removed = paper.pruning
    kept = _kept(result)
    yield [
        f"{len(kept) - 1} ({iterations})",
        _beside(result["pruned_accuracy"], accuracy),
        _beside(result["pruned_accuracy"] - result["accuracy"], change),
        _beside(1 - kept[-1]["weights"] / kept[0]["weights"], removed),
    ]


def _layers(paper: DataSet, result: Result) -> Iterator[Row]:
    kept = _kept(result)
    ours = _removed(kept[0]["channels"], kept[-1]["channels"])
    published = _removed(PAPER_CHANNELS, paper.channels or PAPER_CHANNELS)
    for name, own, its in zip(CONVOLUTIONS, ours, published, strict=True):
        yield [name, *(_beside(a, 100 * b, 1) for a, b in zip(own, its, strict=True))]


def _removed(before: Sequence[int], after: Sequence[int]) -> list[tuple[float, float]]:
    left = [1.0, *(new / old for old, new in zip(before, after, strict=True))]
    return [(1 - read * made, 1 - made) for read, made in pairwise(left)]


def _scores(paper: DataSet, result: Result) -> Iterator[Row]:
    figures = result["two_stage"]
    for name, published in paper.scores.items():
        own = figures["classes"].get(name, {})
        shares = (own.get(key) for key in ("precision", "recall", "f1"))
        accuracy = _beside(figures["accuracy"], paper.two_stage_accuracy)
        yield [name, accuracy, *map(_beside, shares, published)]


def _counts(paper: DataSet, result: Result) -> Iterator[Row]:
    for name, published in paper.classes.items():
        if own := result["two_stage"]["classes"].get(name):
            pairs = zip(("tp", "tn", "fp", "fn"), published, strict=True)
            yield [name, *(f"{own[key]:,} ({its:,})" for key, its in pairs)]


def _baseline(paper: DataSet, result: Result) -> Iterator[Row]:
    for title, key in ("network", "detection"), ("rules", "rules"):
        own = result["two_stage"][key]
        yield [title, _beside(own["f1"], None), own["fp"], own["fn"]]


def _ratios(paper: DataSet, result: Result) -> Iterator[Row]:
    row: Row = []
    for curve, published in zip(result["sensitivity"], paper.first_ratios, strict=True):
        passed = sum(1 for _ in takewhile(lambda each: each >= Pruning().threshold, curve[1:]))
        row.append(_beside((0.0, *RATIOS)[passed], 100 * published, 0))
    yield row


def _sensitivity(result: Result) -> go.Figure:
    figure = go.Figure()
    for name, curve in zip(CONVOLUTIONS, result["sensitivity"], strict=False):
        figure.add_scatter(x=(0.0, *RATIOS), y=curve, name=name)
    figure.add_hline(Pruning().threshold, line_dash="dot")
    figure.update_xaxes(title="channels cut", tickformat=".0%")
    figure.update_yaxes(title="validation accuracy", tickformat=".0%")
    return figure
