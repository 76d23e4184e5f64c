"""What an operator sees of a running proxy. Nothing here has a say in a call.

`Meters` counts this process's calls in plain dicts, cheaply enough for every call. `exposition` turns them, and what
the store says of packets, into Prometheus's format. `tracing` makes OpenTelemetry spans. The last two are slow to
import, so they are loaded at the first scrape and only with `--trace`.
"""
