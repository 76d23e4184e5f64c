"""Each module has a `proxy` of its own, and its tests keep apart by their `order`."""

import pytest


@pytest.fixture
def order(request):
    return {"order": request.node.name}


@pytest.fixture
def bank(proxy, module_rig):
    return module_rig.upstreams["bank"]


@pytest.fixture
def agent(proxy):
    return proxy.client()


@pytest.fixture
def mina(proxy):
    return proxy.reviewer("mina")
