# Articles on energy, from any number of feeds. Manual: docs/guides/feeds.md
name: news-monitor
feeds:                                  # RSS, Atom or JSON Feed; a dead one spoils no other
  - https://news.example/feeds/world.rss
  - https://news.example/feeds/business.atom
  - https://news.example/feeds/science.json
entries:                                # searched in title, summary and categories
  include: [energy, '\bsolar\b']
  exclude: sponsored
fetch: {rate: 1/s}
pages:
  article:
    every: 1d                           # `run --due` asks for an article at most once a day
    record:
      key: url
      fields:
        url: {page: url, type: url}
        title: {first: [{entry: title}, {page: title}]}
        published: {entry: published, type: datetime, required: false}
        feeds: {entry: feed, many: true, required: false}    # every feed that names it
        text: {page: text}              # the main content, without menus and footers
        markdown: {page: markdown}
        same_as: {near_duplicate_of: text}                   # the url of the story it repeats
