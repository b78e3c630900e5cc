"""Channels in the config, and the commands for alerts and exports."""

import json
import re
import tomllib
from dataclasses import replace

import pyogrio
import pytest
from typer.testing import CliRunner

from alerts.ranking import Assessment
from alerts.vocabulary import Severity, Status
from monitor.cli import app
from monitor.clock import system_clock
from monitor.config import Settings, parse_config
from monitor.errors import ConfigError
from tests.support.alert_events import INCIDENT, event, finding
from tests.support.receivers import TOKEN

AREA = '[[areas]]\nname = "north"\nbbox = [-64, -10, -63, -9]\n'


@pytest.fixture
def canopyd(post, monkeypatch):
    # It would leave this process's logging pointed at the runner's streams.
    monkeypatch.setattr("monitor.logs.configure_logs", lambda _: None)

    def run(*arguments, channels=()):
        sections = (
            "[[channels]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in c.items()) for c in channels
        )
        (config := post.folder / "canopyd.toml").write_text(AREA + "".join(sections))
        return CliRunner().invoke(app, [*map(str, arguments), "-c", str(config)], catch_exceptions=False)

    return run


def test_the_manuals_examples_are_valid(request):
    examples = re.findall(
        r"```toml(.+?)```", (request.config.rootpath / "docs/delivery.md").read_text(), re.S
    )
    assert len(Settings.model_validate(tomllib.loads("".join(examples))).channels) > 1


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        (f'url = "json://127.0.0.1/{TOKEN}"', "name that in `url_file`"),
        ("zones = []", "matches nothing"),
        ('levels = ["authorised"]', "raises no alert"),
        ('secret_file = "s"', "does not apply"),
        ('map_url = "geo:{lat},{lon}"', "with {latitude} and {longitude}"),
        ('langauge = "pt"', "did you mean `language`"),
    ],
)
def test_a_faulty_section_is_explained(tmp_path, line, cure):
    with pytest.raises(ConfigError, match=re.escape(cure)) as caught:
        parse_config(f'{AREA}[[channels]]\nname = "c"\nkind = "apprise"\n{line}', tmp_path / "canopyd.toml")
    assert TOKEN not in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "url", "cure"),
    [
        ("webhook", f"http://hooks.invalid/{TOKEN}", "use https"),
        ("webhook", f"tgram://{TOKEN}", "write it as https://HOST/PATH"),
        ("webhook", f"https://hooks.invalid:{TOKEN}", "write it as https://HOST/PATH"),
        ("apprise", f"nothing://{TOKEN}", "not a URL that Apprise can use"),
        ("apprise", f"ntfy://push.invalid/{TOKEN}", "secure scheme"),
        ("apprise", f"mailtos://a:{TOKEN}@mail.invalid?mode=insecure", "secure scheme"),
        ("apprise", f"tgram://123456789:{TOKEN}", "whoever writes to the bot"),
        ("apprise", f"tgram://123456789:{TOKEN}/1/2", "several recipients"),
    ],
)
def test_an_unsafe_url_stops_the_start_without_being_shown(post, kind, url, cure):
    with pytest.raises(ConfigError, match=cure) as caught:
        post.start(post.channel("c", url, kind))
    assert TOKEN not in str(caught.value)


def test_faults_across_sections_stop_the_start(post, receiver, monkeypatch):
    good, bare = post.channel("c", receiver.url), {"name": "my-hook", "kind": "webhook"}
    for channels, cure in [
        ([good, good], "two channels are named c"),
        ([good | {"areas": ["nroth"]}], "no area is named nroth"),
        ([bare], "CANOPYD_CHANNEL_MY_HOOK_SECRET is not set"),
    ]:
        with pytest.raises(ConfigError, match=cure):
            post.start(*channels)
    for weak in ("hunter22", "not base64!"):
        monkeypatch.setenv("CANOPYD_CHANNEL_MY_HOOK_SECRET", weak)
        with pytest.raises(ConfigError, match="openssl rand"):
            post.start(bare)


def test_a_test_is_marked_as_one_and_a_failure_is_explained(post, canopyd, receiver, other):
    channels = post.channel("hook", receiver.url), post.channel("phone", other.url, "apprise", language="es")
    assert canopyd("alerts", "test", channels=channels).exit_code == 0
    assert (receiver.taken[0]["type"], other.taken[0]["title"]) == (
        "canopyd.test",
        "PRUEBA: esto no es una alerta",
    )
    receiver.answer = lambda _: 401
    result = canopyd("alerts", "test", channels=channels)
    assert (result.exit_code, len(other.taken)) == (1, 2)
    assert "hook: FAILED: it answered 401; check the URL and its keys" in result.output
    with pytest.raises(ConfigError, match="use hook, phone"):
        canopyd("alerts", "test", "fone", channels=channels)


def test_resending_repeats_nothing_unless_a_channel_is_named(post, canopyd, receiver, other):
    channels = post.channel("old", receiver.url), post.channel("new", other.url)
    events = event("a"), event("a", 2), event("b"), event("b", 2, closure="rejected")
    post.start(channels[0])
    with post.store.writing() as tx:
        tx.incidents.save([replace(INCIDENT, id=id_) for id_ in "ab"])
        tx.alerting.add_alerts(events)
    post.send(*events)
    post.start(*channels)
    receiver.taken.clear()
    resend = "alerts", "resend", "--since", "2024-01-01"
    assert "4 events" in canopyd(*resend, channels=channels).output
    post.send()
    assert receiver.ids == other.ids == []
    for name in ("old", "new", "new"):
        canopyd(*resend, "--channel", name, channels=channels)
    post.now = system_clock()
    post.send()
    assert (receiver.ids, other.ids) == (["a.2", "b.2"], ["a.2"])


def test_forgetting_drops_what_failed_or_all_that_is_owed(post, canopyd, receiver):
    receiver.answer = lambda body: 400 if body["subject"] == "a" else 200
    post.start(post.channel("hook", receiver.url))
    post.send(event("a"), event("b"))
    post.publish(event("b", 2))
    assert "1 waiting" in canopyd("alerts", "forget", "hook", "--only-failed").output
    assert "1 waiting" in canopyd("alerts", "forget", "hook").output
    post.send(event("b", 3, closure="rejected"), after_minutes=10)
    assert (receiver.ids, post.problems) == (["b.1"], [])


@pytest.fixture
def three_incidents(post):
    post.start()
    with post.store.writing() as tx:
        tx.incidents.save(
            [INCIDENT, replace(INCIDENT, id="b"), replace(INCIDENT, id="c", status=Status.RETRACTED)]
        )
        grave = Assessment((finding(zone_name="\x1b[2J[red]Rio\nVerde"),), Severity.HIGH, 9)
        tx.alerting.save_assessments({"a": Assessment((), None, 1), "b": grave, "c": Assessment((), None, 1)})


@pytest.mark.usefixtures("three_incidents")
def test_the_list_is_ranked_and_filtered(canopyd):
    def ids(*options):
        return [
            row["id"]
            for row in json.loads(canopyd("incidents", "list", "--json", *options).output)["incidents"]
        ]

    assert (ids(), ids("--status", "retracted"), ids("--severity", "high")) == (["b", "a"], ["c"], ["b"])
    assert (ids("--not-alerted"), ids("--since", "2025-01-01")) == (["a"], [])
    assert canopyd("incidents", "list", "--limit", 1).output.splitlines() == [
        "INCIDENT  STATUS     LEVEL      SEVERITY    HA  FIRST SEEN  DRIVER   ZONES",
        "b         confirmed  violation  high      4.20  2024-08-14  unknown  [2J[red]Rio Verde",
        "The first 1 of 2; `--limit 0` lists all.",
    ]


@pytest.mark.usefixtures("three_incidents")
def test_an_export_takes_its_format_from_the_name(canopyd, tmp_path):
    assert canopyd("incidents", "export", tmp_path / "out.GPKG").exit_code == 0
    assert pyogrio.read_dataframe(tmp_path / "out.GPKG")["id"].tolist() == ["b", "a"]
    assert "2024,unknown,all,2,8.4" in canopyd("incidents", "export", "-", "--format", "totals").output
    assert canopyd("incidents", "export", tmp_path / "out.shp").exit_code == 2
