# The wikitext of every article, from the Action API.
name: articles
start:
  url: https://site.example/api.php
  query:
    action: query
    format: json
    formatversion: 2
    generator: allpages
    gaplimit: 50
    prop: revisions
    rvprop: timestamp|content
    rvslots: main
fetch: {rate: unlimited}
pages:
  articles:
    paginate: {param: gapcontinue, json: continue.gapcontinue}
    error_if: {json: error}
    record:
      key: id
      each: {json: query.pages}
      fields:
        id: {json: pageid, type: integer}
        title: {json: title}
        edited: {json: "revisions[0].timestamp", type: datetime}
        wikitext: {json: "revisions[0].slots.main.content"}
