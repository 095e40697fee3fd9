"""Figures as Prometheus' families of metrics."""

from collections.abc import Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

Values = float | Mapping[tuple[str, ...], float]  # one figure, or one for each set of labels


def gauge(name: str, help: str, values: Values, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"thresher_{name}", help, labels=labels), values)


def counter(name: str, help: str, values: Values, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"thresher_{name}", help, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Values) -> Metric:
    for labels, value in sorted(values.items()) if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(labels, value)
    return family
