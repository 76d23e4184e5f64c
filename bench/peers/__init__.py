"""The other proxies, each in its fastest set-up that still does the work. `make bench` installs them.

All listen on loopback, with no authentication, logging down, and telemetry and update checks off. The Python ones
also get uvloop and httptools, which Second Key has. To pin anew, compile the peer's name with those two.
"""

from bench.lab import ROOT

INSTALLED = ROOT / ".cache" / "peers"
