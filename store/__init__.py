"""What has happened: packets, votes and the audit chain. All SQL lives here.

A *packet* is one held call. Its content never changes; its state moves along the table in `states`.
An *event* is one line of a tenant's hash chain. Every move commits together with its event, so the
chain is also how processes that share a store learn of each other's work.

The `Journal` is the one writer in a process. The table modules (`packets`, `votes`, `audit`, `policies`)
are plain functions: those that read take any `Reader`, and those that write take a `Transaction`.
"""
