import pytest

from policy_rules import ArgumentSchema

PAYMENT = {"type": "object", "properties": {"amount": {"type": "number"}, "task": {"type": "string", "maxLength": 9}}}
NESTED = {
    "$defs": {"payment": PAYMENT, "named": {"$anchor": "named", **PAYMENT}},
    "properties": {
        "list": {"items": {"$ref": "#/$defs/payment"}},
        "maybe": {"anyOf": [{"type": "null"}, {"allOf": [{"$ref": "#named"}]}]},
        "map": {"additionalProperties": PAYMENT},
        "again": {"$ref": "#"},
    },
}


@pytest.mark.parametrize(
    ("schema", "arguments", "field"),
    [
        (PAYMENT, {"amount": 1, "Amount": 9000}, "Amount"),
        (PAYMENT, {"ta\N{LATIN SMALL LETTER LONG S}\N{KELVIN SIGN}": "x"}, "ta"),
        (NESTED, {"list": [{"amount": 1}, {"AMOUNT": 1}]}, "list[1].AMOUNT"),
        (NESTED, {"maybe": {"Amount": 1}}, "maybe.Amount"),
        (NESTED, {"again": {"again": {"map": {"k": {"Amount": 1}}}}}, "again.again.map.k.Amount"),
    ],
)
def test_a_key_that_differs_only_by_case_is_refused(schema, arguments, field):
    problem = ArgumentSchema(schema).problem(arguments)
    assert problem.startswith(f'Argument "{field}')
    assert "only by case" in problem


def test_other_undeclared_keys_and_formats_pass():
    schema = ArgumentSchema({"properties": {"a": {"format": "email"}, "A": {"type": "integer"}}})
    assert schema.problem({"a": "no address", "A": 2**70, "other": {"a": 1, "A": 2}}) is None


def test_a_problem_names_the_field_and_not_the_value():
    problem = ArgumentSchema(PAYMENT).problem({"task": "hunter2" * 500_000})
    assert problem == 'Argument "task": the value is longer than 9 characters.'
    assert len(ArgumentSchema({"additionalProperties": False, "properties": {}}).problem({"k" * 100_000: 1})) < 400


@pytest.mark.parametrize("schema", [{"type": "nonsense"}, {"pattern": "("}, {"$ref": "#/missing"}, None, "{}"])
def test_a_schema_that_does_not_compile_refuses_every_call(schema):
    assert ArgumentSchema(schema).problem({}).startswith("The tool's input schema cannot be used")


def test_a_schema_cannot_read_a_file(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    assert "cannot be used" in ArgumentSchema({"$ref": (tmp_path / "schema.json").as_uri()}).problem({})


def test_a_pattern_that_backtracks_without_end_is_cut_short():
    schema = ArgumentSchema({"properties": {"a": {"pattern": r"^(a|a)*\1(?=b)$"}}})
    assert schema.problem({"a": "a" * 80}).startswith('Argument "a"')
