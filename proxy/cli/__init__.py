"""The command line: one module per command group. A command imports only what it uses."""
