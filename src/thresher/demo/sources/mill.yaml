# One of two sellers that feed a shared table. Where both have a flour, this one's price counts.
name: mill
start: http://127.0.0.1:8765/api/mill
schedule: 15m
fetch: {rate: 50/s, backoff: 200ms}

pages:
  list:
    record:
      key: name
      each: {json: items}
      shared: {table: flours, priority: 10, match: [name]}
      fields:
        name: {json: name}
        price: {json: price, type: decimal, min: 0}
