"""The sources of real applications that the benchmark runs, and where things are in their pages."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class RealSource:
    """See `Subject` for `traits` and the places. `edits` are made to the application's YAML."""

    application: str
    source: str
    page_size: int
    traits: str  # with commas between
    rows_at: str
    next_at: str | None = None
    main_at: str | None = None
    edits: dict = field(default_factory=dict)


_POSTS = "json,rows,keys,shifts,sortable,ties"
_WORDPRESS_API = RealSource("wordpress", "api", 20, f"{_POSTS},next", rows_at="")

REAL_SOURCES = {
    "wordpress-pages": RealSource(
        "wordpress",
        "pages",
        10,
        "html,rows,classes,keys,next,shifts,sortable,products",
        rows_at="//article",
        next_at="//a[contains(@class, 'page-numbers')]",
        main_at="//main",
    ),
    "wordpress-api": _WORDPRESS_API,
    "wordpress-api-by-page": replace(
        _WORDPRESS_API,
        traits=f"{_POSTS},blind",
        edits={"{header: link}": "{param: page, start: 1}"},
    ),
    "wordpress-api-with-total-header": replace(
        _WORDPRESS_API,
        traits=f"{_POSTS},total",
        edits={"{header: link}": "{param: page, start: 1, total: {header: X-WP-Total}}"},
    ),
    "mediawiki-pages": RealSource(
        "mediawiki",
        "pages",
        200,
        "html,rows,next,products",
        rows_at="//div[@id='mw-pages']//li",
        next_at="//div[@id='mw-pages']/a[.='next page']",
        main_at="//div[@id='mw-content-text']",
    ),
    "mediawiki-api": RealSource(
        "mediawiki",
        "api",
        50,
        "json,rows,envelope,keys,next",
        rows_at="query.pages",
        next_at="continue.gapcontinue",
    ),
    "gitea-issues": RealSource(
        "gitea",
        "issues",
        20,
        "html,rows,classes,keys,next,shifts,sortable,login",
        rows_at="//*[@id='issue-list']/*[contains(@class, 'flex-item')]",
        next_at="//div[contains(@class, 'pagination')]/a",
        main_at="//div[@role='main']",
    ),
    "django-admin": RealSource(
        "django",
        "admin",
        100,
        "html,rows,keys,next,shifts,login",
        rows_at="//table[@id='result_list']/tbody/tr",
        next_at="//*[contains(@class, 'paginator')]//a",
        main_at="//div[@id='content']",
    ),
    "django-api": RealSource(
        "django",
        "api",
        50,
        "json,rows,envelope,keys,next,shifts,total",
        rows_at="results",
        next_at="next",
    ),
    "strawberry-products": RealSource(
        "strawberry",
        "products",
        50,
        "json,rows,envelope,keys,next,shifts,post",
        rows_at="data.products.edges",
        next_at="data.products.pageInfo.endCursor",
    ),
}
