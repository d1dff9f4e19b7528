"""Every definition in the docs and the examples can be read, and fits the JSON Schema."""

import re
import subprocess
from pathlib import Path
from textwrap import dedent

import pytest
import yaml
from jsonschema import Draft7Validator

from orchestration.language import json_schema, read

ROOT = Path(__file__).parents[2]
SCHEMA = Draft7Validator(json_schema())


class EditorsLoader(yaml.SafeLoader):
    """Editors read YAML 1.2, where `on` is text."""

    def construct_yaml_bool(self, node):
        return {"true": True, "false": False}.get(node.value, node.value)


EditorsLoader.add_constructor("tag:yaml.org,2002:bool", EditorsLoader.construct_yaml_bool)


def shown_definitions():
    for path in sorted(ROOT.glob("examples/**/*.y*ml")):
        yield pytest.param(path.read_text(), id=str(path.relative_to(ROOT)))
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        for number, (_, block) in enumerate(re.findall(r"(?ms)^( *)```ya?ml\n(.*?)^\1```", path.read_text()), 1):
            if re.match(r"(?:\s*#.*\n)*\s*(?:workflow|restart_rule|notifications|team):", block):
                yield pytest.param(dedent(block), id=f"{path.relative_to(ROOT)}-{number}")


@pytest.mark.parametrize("text", list(shown_definitions()))
def test_a_shown_definition(text):
    for document in read(text):
        SCHEMA.validate(yaml.load(document.source, EditorsLoader))
        SCHEMA.validate(document.data)
        for job in getattr(document.definition, "jobs", {}).values():
            if not job.run.startswith("#!"):
                subprocess.run(["bash", "-n", "-c", job.run], check=True)


def test_the_schema_is_a_schema_and_describes_every_key():
    Draft7Validator.check_schema(json_schema())
    shapes = [shape for each in json_schema()["definitions"].values() for shape in each.get("anyOf", [each])]
    assert all(key["description"] for shape in shapes for key in shape.get("properties", {}).values())


@pytest.mark.parametrize(
    "keys",
    [{"stepz": []}, {"jobs": {"a": {"timeout": "5s"}}}, {"deadline": "soon"}, {"steps": [{"retry": "a"}]}],
)
def test_the_schema_refuses_what_reading_would(keys):
    good = {"workflow": "w", "jobs": {"a": "x"}, "steps": ["a"]}
    assert SCHEMA.is_valid(good)
    assert not SCHEMA.is_valid(good | keys)
