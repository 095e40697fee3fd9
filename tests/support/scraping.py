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
        self.samples = [
            s for family in text_string_to_metric_families(text) for s in family.samples
        ]

    def _of(self, name, labels):
        named = (sample for sample in self.samples if sample.name == f"thresher_{name}")
        return [sample for sample in named if labels.items() <= sample.labels.items()]

    def __call__(self, name, **labels):
        """The sum of the series with those labels, or None if there is none."""
        found = self._of(name, labels)
        return sum(sample.value for sample in found) if found else None

    def by(self, label, name, **labels):
        """Those sums that are not zero."""
        values = {sample.labels[label] for sample in self._of(name, labels)}
        return {v: total for v in values if (total := self(name, **labels, **{label: v}))}


def scrape(status=None):
    """With nothing cached."""
    return Scrape(Monitor(Home.find(), status).metrics().decode())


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
