"""An installation that follows feeds, run once at a time under a clock that the test moves."""

import json
from contextlib import closing
from datetime import date, timedelta

from monitor.assembly import open_configured, open_database
from monitor.config import load_config
from monitor.roles import Role
from monitor.store import Store
from tests.support.ground import Ground
from tests.support.running import NOW, run_once


def ago(days):
    return NOW.date() - timedelta(days)


class Following:
    def __init__(
        self, folder, *feeds, ground=None, watch_from=date(2024, 1, 1), images=None, follow="passes"
    ):
        """Each feed is a dict of settings. The whole area is a protected zone."""
        folder.mkdir(exist_ok=True)
        self.ground, self.config = ground or Ground(), folder / "canopyd.toml"
        self.ground.write_zone(folder / "reserve.geojson")
        lines = [
            f'[[imagery]]\nname = "passes"\nfolder = "{images}"' if images else "imagery = []",
            f'[[areas]]\nname = "forest"\nbbox = {self.ground.bbox}\nfollow = "{follow}"',
            f"watch_from = {watch_from}",
            '[[tenure]]\nkind = "protected"\nfile = "reserve.geojson"\n[metrics]\nport = 0',
            "[web]\nport = 0",
        ]
        for feed in feeds:
            lines += [
                "[[feeds]]",
                *(f"{key} = {json.dumps(value, default=str)}" for key, value in feed.items()),
            ]
        self.config.write_text("\n".join(lines) + "\n")

    def run(self, days_later=0):
        return run_once(self.config, NOW + timedelta(days_later))

    def poll(self, days_later=0, since=None):
        """Only polls. Returns whether each feed succeeded, and the messages that wait."""
        clock = lambda: NOW + timedelta(days_later)  # noqa: E731
        with open_configured(load_config(self.config), {Role.POLL}, clock, since) as monitor:
            succeeded = [monitor.poll(poller) for poller in monitor.feeds]
            with monitor.store.reading() as tx:
                return succeeded, [json.loads(envelope.body) for envelope in tx.outbox.unsent().values()]

    def read(self, ask):
        with closing(open_database(load_config(self.config))) as database, Store(database).reading() as tx:
            return ask(tx)

    @property
    def problem(self):
        return "\n".join(state.problem or "" for state in self.read(lambda tx: tx.catalogue.polls()).values())
