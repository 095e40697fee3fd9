"""Read /metrics and /healthz as an operator would."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from thresher.home import Home
from thresher.ops.monitoring.monitor import Monitor


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [s for one in text_string_to_metric_families(text) for s in one.samples]

    def _of(self, name, labels):
        named = (one for one in self.samples if one.name == f"thresher_{name}")
        return [one for one in named if labels.items() <= one.labels.items()]

    def __call__(self, name, **labels):
        """The sum of the series with those labels, or None if there is none."""
        found = self._of(name, labels)
        return sum(one.value for one in found) if found else None

    def by(self, label, name, **labels):
        """Those sums that are not zero."""
        values = {one.labels[label] for one in self._of(name, labels)}
        return {v: total for v in values if (total := self(name, **labels, **{label: v}))}


def scrape(pulse=None):
    """With nothing cached."""
    return Scrape(Monitor(Home.find(), pulse).metrics().decode())


def get(url, path):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=9)  # Prometheus waits for 10 s
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def health(url):
    status, body = get(url, "/healthz")
    return status, json.loads(body)
