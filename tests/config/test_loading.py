import codecs
from pathlib import Path

import pytest

from proxy.config import ConfigError, find_config, load, parse_listen

TOOL = "tools:\n  a.t: {risk: write}\n"
RULE = TOOL + "rules:\n  - id: r\n"
DENY = RULE + "    effect: deny\n"
HASH = "1" * 64


@pytest.fixture
def loaded(tmp_path):
    def write_and_load(content):
        (tmp_path / "config.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / "config.yaml")

    return write_and_load


@pytest.mark.parametrize(
    ("content", "line", "cause", "remedy"),
    [
        (RULE + "    efect: deny", 5, 'unknown key "efect"', 'did you mean "effect"?'),
        (RULE + "    effect: dney", 5, 'effect cannot be "dney"', 'did you mean "deny"?'),
        (RULE, 4, 'has no "effect"', "add it"),
        (RULE + "    effect: allow\n    when:", 6, '"when" has no value', "remove the key"),
        (RULE + "    effect: allow\n    tool: []", 6, "tool is empty", "give it a value"),
        (DENY + "    quota: 5", 6, 'unknown key "quota"', "use one of"),
        (DENY + "    effect: allow", 6, 'duplicate key "effect"', "line 5"),
        (DENY + "    tool: a.t, a.u", 6, "tool is not valid", "in brackets"),
        (DENY + "    tool: a.t\u00a0", 6, "invisible character", "type it again"),
        (DENY + "    tool: a__t", 6, "not a tool key", "<upstream>.<tool>"),
        (DENY + "    agent: defualt", 6, "unknown agent", 'did you mean "default"?'),
        (DENY + "    when: inptu.a > 1", 6, 'unknown name "inptu"', 'did you mean "input"?'),
        (DENY + "    when: size(heard) > 0", 6, 'unknown name "heard"', "input.heard"),
        (DENY + "    when: result.ok", 6, "result has no value here", "use agent"),
        (DENY + "    when: input.a >", 6, "Syntax error", "write CEL"),
        (DENY + "    when: input.a * 2", 6, "not true or false", "compare it"),
        (DENY + "    when: agent == 1", 6, "cannot take (string, int)", "convert"),
        (DENY + "    when: input.a.matches('(')", 6, "invalid regular expression", "RE2"),
        (DENY + "    when: path_within(input.a, '~/.ssh')", 6, "not absolute", "in full"),
        (DENY + "    when: !has(input.a)", 6, "as a tag", "in quotes"),
        (DENY + "    review: {quorum: 2}", 6, "terms do nothing", "effect: review"),
        (DENY + "  - {id: r, effect: deny}", 6, "another rule has the id", "its own"),
        (DENY.replace("write", "destructive").replace("deny", "allow") + "    tool: a.t", 6, "never", "mode: policy"),
        ("tools:\n  a.t: {risk: write, mode: never}", 2, "for read tools", "mode: policy"),
        (DENY + "    limit: {max: 5}", 6, "stricter", "effect: allow"),
        (DENY + "    grant: {max: 1h}", 6, "only a review", "effect: review"),
        ("tools:\n  a.t: {risk: read, review: {expires: soon}}", 2, "expires is not valid", "30m"),
        ("tools:\n  a.t: {risk: read, review: {quorum: 0}}", 2, "quorum is not valid", "equal to 1"),
        ("tools:\n  a.t: {risk: read, review: {qorum: 2}}", 2, "unknown key", '"quorum"'),
        ("tools:\n  a.t:\n    risk: write\n    facts: {f: {tool: a.t}}", 4, "has the risk write", "risk: read"),
        ("tools:\n  a.get_*: {risk: read}\n  a.*_all: {risk: write}", 3, "equally specific", "a.get_*_all"),
        (TOOL + "tests:\n  - {tool: a.t, expect: {effect: allow}}", 4, "got {effect: review", "correct the policy"),
        (TOOL + "tests:\n  - {tool: a.x, expect: {effect: deny}}", 4, "has no entry", "tool_unclassified"),
        ("agents:\n  a: {tighten: {a.t: allow}}", 2, 'cannot be "allow"', "deny, review"),
        ("agents:\n  a: {token_sha256: hunter2}", 2, "token_sha256 is not valid", "second-key token"),
        (f"agents:\n  a: {{token_sha256: {HASH}}}\nreviewers:\n  b: {{token_sha256: {HASH}}}", 4, "same", "another"),
        ("upstreams:\n  a.b: {command: x}", 2, "a.b is not valid", "letters, digits"),
        ("upstreams:\n  a: {command: x, url: y}", 2, "a is not valid", "either"),
        ("upstreams:\n  a: {command: x, headers: {a: b}}", 2, "does nothing", "remove it"),
        ("upstreams:\n  a: {command: x, args: -y}", 2, "must be a list", "[a, b]"),
        ("\nstore: mysql://me:hunter2@db/x", 2, "must be a file", "postgresql://"),
        ("listen: 8787", 1, "listen is not valid", "host:port"),
        ("public_url: https://example.com/keys", 1, "public_url is not valid", "leave out the path"),
        ("tools:\n\ta.t: {}", 2, "not valid YAML", "indent with spaces"),
        ("tenant:\u00a0a\nstore: b", 2, "not valid YAML", "no-break space"),
        (b"\n# caf\xe9\n", 2, "unreadable character", "UTF-8"),
        ("rules: &a [*a]", 1, "without end", "alias"),
        ("# nothing\n", 1, "no settings", "start with"),
    ],
)
def test_a_bad_file_gives_file_line_cause_and_remedy(loaded, tmp_path, content, line, cause, remedy):
    with pytest.raises(ConfigError) as caught:
        loaded(content)
    (message,) = str(caught.value).splitlines()
    assert message.startswith(f"{tmp_path}/config.yaml:{line}: ")
    assert cause in message
    assert remedy in message.partition("; ")[2]
    assert "hunter2" not in message


def test_all_problems_are_given_in_line_order(loaded):
    with pytest.raises(ConfigError, match=r'1: unknown key "alerts".*\n.*:2: listen'):
        loaded("alerts: []\nlisten: x")


def test_a_missing_file_says_how_to_name_one(tmp_path):
    with pytest.raises(ConfigError, match=r"No such file.*--config"):
        load(tmp_path / "absent.yaml")


def test_the_hash_follows_meaning_and_not_spelling(loaded):
    plain = "tools:\n  a.t: {risk: read, mode: always}\n  a.u: {risk: write, mode: always}\n"
    spellings = [
        codecs.BOM_UTF8 + plain.replace("\n", "  # note\r\n").encode(),
        plain.encode("utf-16"),
        "tools:\n  a.u: &u {mode: always, risk: write}\n  a.t: {<<: *u, risk: read}\n",
        plain + "listen: 0.0.0.0:1\nstore: x.db\npublic_url: https://example.com",
    ]
    assert {loaded(text).hash for text in spellings} == {loaded(plain).hash}
    assert loaded(plain.replace("write", "read")).hash != loaded(plain).hash


def test_settings_have_defaults_and_are_relative_to_the_file(loaded, tmp_path):
    config = loaded("public_url: https://example.com/\npolicy_version: 1.10\nagents:\n  a:\n  b: {wait: 500ms}")
    assert (config.store, config.listen) == (f"{tmp_path}/data/second-key.db", ("127.0.0.1", 8787))
    assert (config.public_url, config.tenant) == ("https://example.com", "default")
    assert config.policy.spec.policy_version == "1.10"
    assert [agent.wait for agent in config.policy.spec.agents.values()] == [0, 0.5]


def test_an_upstream_is_expanded_only_when_asked_for(loaded, tmp_path, monkeypatch):
    monkeypatch.delenv("SK_SECRET", raising=False)
    config = loaded(
        "upstreams:\n  a:\n    command: bin/server\n"
        "    args: [007, 1.10, true, '${workspace}', '${SK_UNSET:-x}', '$${HOME}']\n"
        "    env:\n      KEY: ${SK_SECRET}\n"
    )
    with pytest.raises(ConfigError, match=r"config.yaml:6: the variable SK_SECRET is not set; export it"):
        config.upstream("a", "/work")
    monkeypatch.setenv("SK_SECRET", "hunter2${HOME}")
    spec = config.upstream("a", "/work")
    assert (spec.command, spec.cwd, spec.timeout) == (f"{tmp_path}/bin/server", str(tmp_path), 600)
    assert spec.args == ("007", "1.10", "true", "/work", "x", "${HOME}")
    assert spec.env == (("KEY", "hunter2${HOME}"),)
    assert "hunter2" not in repr(spec)
    assert len({spec, config.upstream("a", "/work"), config.upstream("a", "/other")}) == 2


def test_the_file_is_found_by_option_then_variable_and_never_in_the_working_folder(monkeypatch):
    monkeypatch.setenv("SECOND_KEY_CONFIG", "/etc/a.yaml")
    assert (find_config(Path("b.yaml")), find_config(None)) == (Path("b.yaml"), Path("/etc/a.yaml"))
    monkeypatch.delenv("SECOND_KEY_CONFIG")
    assert find_config(None).is_absolute()
    assert find_config(None).parts[-2:] == ("second-key", "config.yaml")


def test_a_listen_address_needs_a_host_and_a_port():
    assert parse_listen("[::1]:0") == ("::1", 0)
    for text in (":80", "localhost", "a:70000", "::1:80"):
        with pytest.raises(ValueError, match="host:port"):
            parse_listen(text)
