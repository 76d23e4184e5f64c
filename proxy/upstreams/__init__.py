"""The servers behind the proxy.

An `Upstream` is one agent's use of one server: it connects on demand, reconnects, and keeps the server's lists.
The `Pool` owns them all. An agent's `Roster` merges its upstreams under exposed names, and its `Audience` is the
clients that are told of changes. A tool's *key*, `<upstream>.<tool>`, is what the policy sees.

An upstream's `Link` keeps a connection, which `dial` opens, and its `Feed` asks for news on each. `login`,
`login_file`, `oauth` and `redirect` get and keep its OAuth tokens.
"""
