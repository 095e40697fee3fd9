# Every post of a blog: the index has its title, date and tags, and its own page has the rest.
name: posts
start: https://site.example/
fetch: {rate: unlimited}
pages:
  index:
    follow: a.next.page-numbers
    record:
      key: id
      each: article.post
      fields:
        id: {attr: id, regex: 'post-(\d+)', type: integer}
        title: .entry-title
        published: {css: time.published, type: datetime}
        tags: {css: .tags-links a, many: true, required: false}
      join: {css: .entry-title a, page: post}
  post:
    fields:
      author: .byline a
      text: {css: .entry-content, required: false}
