"""Property tests that draw the same examples on every run, and keep no files."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

# One of each kind that a parser treats differently. All of Unicode takes seconds to set up.
CHARACTERS = "aZ0 \t\n\"'\\#:,-[]{}$é蝴😀\u00a0\u2028\x1b\x85“”"


def law(*strategies, examples=60):
    fixed = settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: fixed(given(*strategies)(test))


def jumble(*pieces):
    """Text made of a syntax's own marks in any order, which goes further into a parser than noise does."""
    return st.lists(st.sampled_from([*pieces, " ", "\n", "a", "1", "é"]), max_size=30).map("".join)


def words(alphabet="abcxyz019", max_size=8):
    return st.text(alphabet, min_size=1, max_size=max_size)
