"""The servers behind the proxy.

An `Upstream` is one agent's use of one server: it connects on demand, reconnects, and keeps the server's lists.
The `Pool` owns them all. An agent's `Roster` merges its upstreams under exposed names, and its `Audience` is the
clients that are told of changes. A tool's *key*, `<upstream>.<tool>`, is what the policy sees.
"""
