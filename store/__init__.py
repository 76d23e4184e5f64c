"""What has happened: packets, votes and the audit chain. All SQL lives here.

A *packet* is one held call. Its content never changes; its state moves along the table in `states`.
An *event* is one line of a tenant's hash chain. Every move commits together with its event, so the
chain is also how processes that share a store learn of each other's work.

The `Journal` is the one writer in a process, on a `Database`: `sqlite` or `postgres`. Most other modules are
plain functions on one table (`packets`, `votes`, `grants`, `pins`) or for one view (`backlog`, `tallies`,
`recorded`). Those that read take any `Reader`, and those that write take a `Transaction`.

Every hash is of `canonical` JSON. `verify` checks a whole store against its chain, and `checkpoints` signs the head.
"""
