# Every post of a blog, from its REST API. The API gives a title as HTML.
name: posts
start: https://site.example/wp-json/wp/v2/posts?per_page=20
timezone: America/New_York
fetch: {rate: unlimited}
pages:
  posts:
    paginate: {header: link}
    record:
      key: id
      each: {json: "@"}
      fields:
        id: {json: id, type: integer}
        title: {json: title.rendered}
        url: {json: link, type: url}
        published: {json: date, type: datetime}
        modified: {json: modified, type: datetime}
