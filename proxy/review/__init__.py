"""The second key: the people who decide, and the HTTP side that they and the agents come in by.

A reviewer is known by a token (`identity`) or by single sign-on (`oidc`). They see a packet as a *card* (`card`), or
many as *briefs* (`listing`), with secrets taken out by `masking`. The `pages`, the `api` and the `terminal` only draw
these, and `notify` says that one waits.

Whichever of them an *action* comes from (`actions`), `Desk.decide` takes it (`decisions`, with `edits` and `bulk`).
`granting`, `pinning` and `pausing` do the same for what is not one packet. Each answers no with a `Rejection`, a value
that the API raises as a `Refusal` (`problems`).

`site` is the server that a proxy runs on `listen`, and `door` lets agents in at its `/mcp`.
"""
