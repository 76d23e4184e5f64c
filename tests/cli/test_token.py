import hashlib
import json
import re


def test_each_token_is_new_and_comes_with_its_hash(rig):
    first = json.loads(rig.cli("token", "--json", config=False).stdout)
    printed = rig.cli("token", config=False).stdout
    second = re.search(r"2key_[0-9a-f]{64}", printed)[0]

    assert first["token_sha256"] == hashlib.sha256(first["token"].encode()).hexdigest()
    assert f'token_sha256: "{hashlib.sha256(second.encode()).hexdigest()}"' in printed
    assert second != first["token"]
