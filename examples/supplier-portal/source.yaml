# Trade prices behind a login form. Its CSRF token is sent without being named here.
name: supplier-portal
start: https://portal.example/articles
deny: /logout

login:
  url: https://portal.example/login
  form: form#sign-in
  fill: {user: "${PORTAL_USER}", password: "${PORTAL_PASSWORD}"}
  success: a[href="/logout"]

pages:
  article:
    match: /articles/
    record:
      key: sku
      fields:
        sku: .sku
        price: {css: .price, type: decimal}
  list:
    follow: a
