"""What a person sees. The server draws every page; scripts only refresh it and call the API."""

from ssebench.web.pages.routes import install

__all__ = ["install"]
