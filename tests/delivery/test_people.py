"""Through Apprise, to servers on loopback."""

import re

import pytest

from monitor.stages.deliver import deliver
from tests.support.alert_events import event, finding
from tests.support.receivers import mail_server

HOSTILE = "<script>x</script> <!channel> @everyone [a](https://x.example) *b*\r\nBcc: x@example.org"


def test_an_email_is_plain_text_to_the_named_people(post):
    with mail_server() as (url, mails):
        post.start(post.channel("mail", f"{url}&bcc=b@example.org,c@example.org", "apprise", language="pt"))
        post.send(event(findings=[finding(zone_name="Araribóia"), finding(zone_id="2", zone_name=HOSTILE)]))
    ((recipients, mail),) = mails
    assert sorted(recipients) == ["b@example.org", "c@example.org", "rangers@example.org"]
    assert mail["subject"] == "Suspeita de infração: perda de floresta, 3,1 de 4,2 ha"
    assert [part.get_content_type() for part in mail.walk()] == ["text/plain"]
    assert "Araribóia (área protegida): 3,1 ha" in mail.get_content()
    assert "<" not in mail.get_content()


@pytest.mark.parametrize(
    ("url", "endpoint", "expected"),
    [
        (
            "tgram://123456789:made_up/42?preview=yes&image=yes",
            "telegram.NotifyTelegram.notify_url",
            '"disable_web_page_preview": true',
        ),
        ("slack://T0000/B0000/madeup", "slack.NotifySlack.webhook_url", '"mrkdwn": false'),
    ],
)
def test_chats_get_no_markup_mention_preview_or_icon(post, receiver, monkeypatch, url, endpoint, expected):
    monkeypatch.setattr(f"apprise.plugins.{endpoint}", f"{receiver.url}/")
    post.start(post.channel("chat", url, "apprise"))
    post.send(event(findings=[finding(zone_name=HOSTILE)]))
    (sent,) = (body.decode() for _, body in receiver.asked)
    assert expected in sent
    assert "geo:-9.93750,-63.04050" in sent
    assert not re.search(r"<script|<!|@|https?:|x\.example", sent)
    assert not post.problems


def test_a_burst_of_thousands_is_a_few_messages_with_the_gravest_first(post, receiver):
    post.start(post.channel("phone", receiver.url, "apprise"))
    with post.store.writing() as tx:
        for number in range(2_000):
            severity = "critical" if number == 1_500 else "low"
            deliver(event(str(number), severity=severity), tx, post.settings.channels, post.now)
    post.pass_minutes(3)
    assert len(receiver.taken) == 5
    assert re.findall(r"Incident (\d+)", receiver.texts[0])[0] == "1500"
    assert "In the next messages: 40 more.\n\nToo many to send: 1,950 more." in receiver.texts[0]
    assert post.metric("passed_over_total", channel="phone") == 1_950

    post.send(event("1500", 2, closure="rejected"), event("1999", 2, closure="rejected"), event("1998", 2))
    assert [text.splitlines()[0] for text in receiver.texts[5:]] == [
        "Withdrawn: the alert for incident 1500",
        "Suspected violation: forest loss, 3.1 of 4.2 ha",
    ]


def test_a_steady_stream_keeps_to_the_allowance_and_loses_nothing(post, receiver):
    post.start(post.channel("phone", receiver.url, "apprise", max_per_hour=4))
    for number in range(30):
        post.send(event(str(number)), after_minutes=2)
    assert len(receiver.taken) == 4 + 3
    post.send(after_minutes=15)
    assert sorted(map(int, re.findall(r"Incident (\d+)", " ".join(receiver.texts)))) == list(range(30))


def test_a_digest_waits_for_its_hour_and_gives_only_the_present_state(post, receiver):
    post.start(post.channel("daily", receiver.url, "apprise", digest_hours_utc=[7]))
    post.send(event("a"), event("b"), event("c"), event("b", 2, closure="rejected"))
    post.send(after_minutes=18 * 60 + 59)
    assert (receiver.taken, post.problems) == ([], [])
    post.send(event("a", 2, area_ha=9), after_minutes=2)
    (digest,) = receiver.texts
    assert digest.startswith("Forest alerts: 2 new, 0 changed\nSuspected violation: forest loss, 3.1 of 9 ha")
    assert re.findall(r"ncident (\w)", digest) == ["a", "c"]


def test_a_notice_reaches_its_holders_alone(post, receiver, other):
    holders = post.channel("holders", receiver.url, "apprise", zones=["terra boa"])
    post.start(holders, post.channel("police", other.url, "apprise"))
    own = finding(level="notice", zone_id="2", zone_name="Terra Boa", zone_kind="community")
    neighbours = own.model_copy(update={"zone_id": "3", "zone_name": "Elsewhere"})
    post.send(event("a", level="notice", findings=[own]), event("b", level="notice", findings=[neighbours]))
    assert (len(receiver.taken), other.taken) == (1, [])
    post.send(event("a", 2, findings=[finding(), own]))
    assert receiver.texts[1].startswith("Update. Notice: possible forest loss")
    assert other.texts[0].startswith("Suspected violation")
    assert "Terra Boa" not in other.texts[0]


def test_an_alert_that_becomes_a_notice_is_closed_once_and_starts_again_if_it_matches(post, receiver, other):
    wants = {"levels": ["violation"]}
    post.start(
        post.channel("police", receiver.url, "apprise", **wants), post.channel("hook", other.url, **wants)
    )
    notice = {"level": "notice", "findings": [finding(level="notice", zone_name="Terra Boa")]}
    for revision, changes in enumerate([{}, notice, notice, {}, notice, notice | {"closure": "rejected"}], 1):
        post.send(event("a", revision, **changes))
    assert [text.partition(":")[0] for text in receiver.texts] == 2 * [
        "Suspected violation",
        "Closed for this channel",
    ]
    assert not re.search(r"Terra Boa|9\.9375", receiver.texts[1])
    assert [(each["type"], each["data"]["closure"]) for each in other.taken] == 2 * [
        ("canopyd.alert.raised", None),
        ("canopyd.alert.retracted", "out_of_scope"),
    ]
    assert not re.search(r"Terra Boa|9\.938", str(other.taken[1]))


def test_an_alert_that_may_have_arrived_is_owed_its_retraction(post, receiver):
    receiver.answer = lambda _: 504
    post.start(post.channel("phone", receiver.url, "apprise"))
    post.send(event())
    receiver.answer = lambda _: 200
    post.send(event(revision=2, closure="rejected"), after_minutes=1)
    assert [body["title"] for body in receiver.taken] == ["Withdrawn: the alert for incident a"]


def test_an_entry_that_a_filter_refuses_does_not_keep_the_rest_of_a_digest_back(post, receiver):
    receiver.answer = lambda body: 400 if "Incident c" in body["message"] else 200
    post.start(post.channel("phone", receiver.url, "apprise"))
    post.send(*map(event, "abcdef"))
    post.pass_minutes(30, step=3)
    assert sorted(re.findall(r"Incident (\w)", " ".join(receiver.texts))) == list("abdef")
    assert post.metric("backlog_events", channel="phone") == 1


def test_a_service_with_short_messages_gets_the_coordinates_in_a_later_part(post, receiver, monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 160)
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.title_maxlen", 0)
    post.start(post.channel("sms", receiver.url, "apprise"))
    post.send(event())
    first, second = (body["message"] for body in receiver.taken)
    assert max(len(first), len(second)) <= 160
    assert first.startswith("Suspected violation")
    assert "geo:-9.93750,-63.04050?q=-9.93750,-63.04050" in second
