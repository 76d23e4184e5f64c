"""The official conformance suite, run through the proxy by `make conformance`.

    suite -> forwarder.py -> second-key serve -> fixture/

`scenarios.py` has no `test_` in its name, so that `make test` leaves it out.
"""
