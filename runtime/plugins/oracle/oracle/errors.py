class NotApplicable(Exception):
    """A step has nothing to do in this run."""


class Failure(Exception):
    """A step should have worked, and did not."""
