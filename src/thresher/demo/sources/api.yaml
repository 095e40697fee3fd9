# A JSON API: many records in each response, and the next page's URL in the body.
name: api
start: http://127.0.0.1:8765/api/stations
fetch: {rate: 50/s, backoff: 200ms}

pages:
  stations:                           # with no `match`, a kind fits every URL
    follow: {json: next}              # null on the last page, which ends the run
    record:
      table: stations
      key: id
      each: {json: results}           # one record for each item; the paths below start there
      fields:
        id: {json: id, type: integer}
        name: {json: name}
        irrigated: {json: irrigated, type: boolean}
        temperature_c: {json: latest.temperature_c, type: decimal, min: -60, max: 60}
        rain_mm: {json: latest.rain_mm, type: decimal, required: false}
        read_at: {json: latest.at, type: datetime}
