# Every article in one category of a wiki.
name: articles
start: https://site.example/index.php?title=Category:Catalogue
locale: en-US
timezone: Asia/Kolkata
fetch: {rate: unlimited}
pages:
  category:
    match: "title=Category:"
    follow:
      - "#mw-pages li a"
      - {xpath: "//div[@id='mw-pages']/a[.='next page']"}
  article:
    record:
      key: id
      fields:
        id: {regex: '"wgArticleId":(\d+)', type: integer}
        title: "#firstHeading"
        edited: {css: "#footer-info-lastmod", type: datetime}
        maker: {xpath: "//tr[normalize-space(th)='Maker']/td"}
        price: {xpath: "//tr[normalize-space(th)='Price']/td", type: decimal}
        stock: {xpath: "//tr[normalize-space(th)='In stock']/td", type: integer}
        note: {css: .mw-parser-output > p, required: false}
        categories: {css: "#mw-normal-catlinks li", many: true}
