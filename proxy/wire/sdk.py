"""The SDK's self-contained helper modules, loaded without the rest of it.

Importing any `mcp.*` module first runs `mcp/__init__.py`, which pulls in the SDK's whole client and server.
The relay never uses those, and they would be much of its start-up time and memory.
"""

import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["inbound", "posix", "transport_security"]

_FILES = {
    "inbound": "shared/inbound.py",
    "posix": "os/posix/utilities.py",
    "transport_security": "server/transport_security.py",
}

if TYPE_CHECKING:
    from mcp.os.posix import utilities as posix
    from mcp.server import transport_security
    from mcp.shared import inbound
else:

    def __getattr__(name: str) -> ModuleType:
        if name not in _FILES:
            raise AttributeError(name)
        file = Path(find_spec("mcp").origin).parent / _FILES[name]
        spec = spec_from_file_location(f"{__name__}.{name}", file)
        module = sys.modules[spec.name] = globals()[name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
