"""The manual against the code."""

import json
import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from alerts.contract import Alert, Finding, json_schema
from monitor.asyncapi import asyncapi_document
from monitor.config import Config
from training.recipe import Recipe

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/weights/*/CARD.md")]


def keys_of(model, prefix=""):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        sections = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]
        yield from keys_of(sections[0], f"{name}.") if sections else [prefix + name]


CONFIG_PAGES = ["configuration", "tenure", "delivery", "web", "drivers"]


@pytest.mark.parametrize(("pages", "model"), [(CONFIG_PAGES, Config), (["recipes"], Recipe)])
def test_every_key_is_documented_and_the_example_is_valid(pages, model):
    texts = [(ROOT / f"docs/{page}.md").read_text() for page in pages]
    tables = "".join(text.split("\n## Keys\n")[-1] for text in texts)
    first_cells = "".join(re.findall(r"^\|([^|]+)\|", tables, re.MULTILINE))
    assert set(re.findall(r"`(.+?)`", first_cells)) == set(keys_of(model))
    model.model_validate(tomllib.loads(re.search(r"```toml(.+?)```", texts[0], re.DOTALL)[1]))


def test_every_field_of_an_alert_is_documented():
    named = re.findall(r"`(\w+)`", (ROOT / "docs/outputs.md").read_text())
    assert {*Alert.model_fields, *Finding.model_fields} <= set(named)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / (file or page.name)).read_bytes().decode(errors="replace")
        headings = re.findall(r"^#+ (.+)", target, re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    ("path", "generate"),
    [("alerts/alert.schema.json", json_schema), ("docs/asyncapi.json", asyncapi_document)],
)
def test_shipped_schemas_are_those_of_the_models(path, generate):
    assert json.loads((ROOT / path).read_text()) == generate(), "write it again with `canopyd alerts schema`"
