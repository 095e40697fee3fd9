"""Webhooks: events posted to a URL in order, signed, and retried until they are accepted."""
