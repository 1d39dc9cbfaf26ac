"""The model proxy: LiteLLM behind a gate that confines each run's key and meters what it spends.

    run ──► gate ──► upstream (LiteLLM) ──► provider
    host ─► admin      both keep their accounts in the ledger

`policy`, `gemini`, `hosted` and `budget` decide, with no I/O. All that is known of a run is in the ledger, so
replicas that share one on Postgres serve the same runs.
"""
