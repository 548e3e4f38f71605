"""Figures as data. A check or a result describes one, and the report draws it."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Curve:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    interval: tuple[Sequence[float], Sequence[float]] | None = None
    """The lower and upper end at each point."""
    guide: bool = False
    """A bound or a prediction, drawn as a dashed line without markers."""


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True)
class Figure:
    """In a report, figures of one name are merged into a grid of their panels."""

    name: str
    """The stem of the figure's files."""
    caption: str
    panels: Sequence[Panel]
