"""How a statement cites the two papers."""

ESTIMATOR_PAPER = 'Takeuchi, "The MDL principle and the Bayes code in Parameter Estimation"'
RESEARCH_REPORT = 'Takeuchi, "The Minimum Description Length Principle and Learning Theory"'


def cited(paper: str, place: str) -> str:
    """Return the source of a statement that the paper makes, at a place such as "section 2"."""
    return f"{paper}, {place}"


def ours(paper: str, place: str) -> str:
    """Return the source of a statement that bears on that place, but is not the paper's."""
    return f"Derived here, for {cited(paper, place)}"
