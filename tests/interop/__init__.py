"""Second Key between official MCP clients and official MCP servers.

- `programs.py` finds that software, which `make test` installs from `node/package-lock.json` and `python/*.txt`.
- `node/driver.mjs` and `python/driver.py` let a test steer an official client; `official.py` starts them.
- `install-check` repeats `test_real_servers.py` on an installed copy.
"""
