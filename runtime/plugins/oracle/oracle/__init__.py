"""A second opinion on a patch: a model's review and, on request, a fuzzer's. Neither is part of the grade."""
