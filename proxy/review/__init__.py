"""The second key: the people who decide.

A reviewer is known by a token (`identity`) and sees a packet as a `card`. Whether a decision comes from the `pages`,
the API or the command line, `Desk.decide` takes it. `site` is the HTTP server that a proxy runs on `listen`.
"""
