# The open issues of a private repository.
name: issues
start: https://site.example/workshop/catalogue/issues
fetch: {rate: unlimited}
login:
  url: https://site.example/user/login
  fill: {user_name: workshop, password: "${PASSWORD}"}
pages:
  list:
    follow: {xpath: "//div[contains(@class, 'pagination')]/a[normalize-space()='Next']/@href"}
    record:
      key: id
      each: "#issue-list > .flex-item"
      fields:
        id: {css: a.index, type: integer}
        title: a.issue-title
        url: {css: a.issue-title, type: url}
        author: {xpath: "//div[@class='flex-item-body']/a[2]"}
        opened: {css: relative-time, attr: datetime, type: datetime}
        labels: {css: .labels-list a, many: true, required: false}
