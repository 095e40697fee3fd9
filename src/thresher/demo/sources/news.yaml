# A news site: structured data outlasts a redesign, so prefer it to selectors.
name: news
start: http://127.0.0.1:8765/news/
locale: en-US
mode: append                          # keep an article after it drops off the index
fetch: {rate: 50/s, backoff: 200ms}

pages:
  index:
    match: /news/$
    follow: a.story
  article:
    match: /news/\d{4}/
    record:
      table: articles
      key: url
      fields:
        title: {jsonld: NewsArticle.headline}
        published: {css: time, type: date}      # "March 14, 2025" becomes 2025-03-14
        section: {jsonld: NewsArticle.articleSection, one_of: [Fields, Mill, Seed store]}
        summary: {meta: "og:description"}
        body: article .body
        url: {page: url, type: url}
