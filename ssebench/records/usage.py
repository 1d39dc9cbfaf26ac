"""What a run has used of its model."""

from pydantic import Field

from ssebench.records.result import OpenModel


class Usage(OpenModel):
    spend: float = 0.0
    """In USD. It means nothing unless `priced`."""
    priced: bool = True
    settled: bool = True
    """False if the proxy was out of reach at the end. The figures are then the last that it gave."""
    calls: int = 0
    """Those that the provider answered."""
    estimated_calls: int = 0
    """Those cut short or answered without usage, and so charged an estimate."""
    failed_calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` read from the provider's cache."""
    output_tokens: int = 0
    out_of_budget: bool = False
    refusals: dict[str, int] = Field(default_factory=dict)
    """How many requests the proxy refused, by reason."""
    failure: str | None = None
    """Why the model is out of reach: the provider has failed and not answered since, or the proxy is lost."""

    @property
    def known_spend(self) -> float | None:
        return self.spend if self.priced and self.settled else None
