import pytest

RECEIPT = {"type": "object", "properties": {"receipt": {"type": "integer"}}, "required": ["receipt"]}


@pytest.fixture(scope="module")
def bank(module_rig):
    """`pay` is held, and has an output schema: a reply that is no receipt can make a client throw."""
    bank = module_rig.upstream("bank", {"pay": {"definition": {"outputSchema": RECEIPT}}, "balance": {}})
    module_rig.configure(tools={"bank.pay": {"risk": "write"}, "bank.balance": {"risk": "read"}})
    return bank


@pytest.fixture(scope="module")
def proxy(module_rig, bank):
    return module_rig.serve()


@pytest.fixture
def payment(request):
    """Arguments that no other test sends."""
    return {"memo": request.node.name}
