"""Beacon Mobility's ad platform: a pretend business behind a real MCP server, for the demo and the tests.

It checks no authority of its own, so whatever the proxy lets through happens. Its ledger of calls and its
receipts are the independent account of what the proxy sent.

- `state.py`: what the platform holds, and the file that several processes share.
- `server.py`: the tools.
- `main.py`: the command `second-key-fake-ads`.
"""
