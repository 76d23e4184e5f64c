"""A call's way through the proxy.

`front` answers MCP methods and hands every call to `Gate.admit`, the only way in. There a call is *judged*
(schema, facts, rules), recorded, and then relayed, blocked or *held* as a packet. An agent comes back for a
packet through `resume`, and `Sender.send` is the only way out for an approved one. `replies` has every word
that an agent is told.
"""
