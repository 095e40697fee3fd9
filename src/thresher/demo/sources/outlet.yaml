# The other seller. Names that are nearly those of the mill wait for a decision.
name: outlet
start: http://127.0.0.1:8765/api/outlet
schedule: "30 6 * * 1-5"
fetch: {rate: 50/s, backoff: 200ms}

pages:
  list:
    record:
      key: name
      each: {json: items}
      shared: {table: flours, match: [name]}
      fields:
        name: {json: name}
        price: {json: price, type: decimal, min: 0}
