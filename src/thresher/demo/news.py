"""The demo news site: an index and its articles, with JSON-LD and Open Graph tags."""

import json
from dataclasses import dataclass
from datetime import date
from html import escape

from thresher.demo.layout import Page, html_page, slug


@dataclass(frozen=True)
class Article:
    """One story of the news site."""

    day: date
    section: str
    title: str
    summary: str
    body: str

    @property
    def path(self) -> str:
        """The path of its page."""
        return f"/news/{self.day.year}/{slug(self.title)}"

    @property
    def dateline(self) -> str:
        written = f"{self.day:%B} {self.day.day}, {self.day.year}"
        return f'<p class="eyebrow">{self.section} · <time>{written}</time></p>'


ARTICLES = (
    Article(
        date(2025, 9, 12),
        "Fields",
        "Rye goes in a week early",
        "Warm soil and a dry spell opened the fall sowing ahead of time.",
        "The drill started on North Ridge and reached the marsh in three days. Wheat and spelt "
        "follow once the last of the straw is baled.",
    ),
    Article(
        date(2025, 8, 21),
        "Fields",
        "The last wheat is under cover",
        "Harvest ended two hours before the first rain in a month.",
        "The grain came in dry enough to store as it was. Yields were best on the heavy ground, "
        "which held its water through July.",
    ),
    Article(
        date(2025, 7, 30),
        "Mill",
        "New stones for the old mill",
        "A fresh pair of granite stones grinds cooler and finer.",
        "The old pair had been dressed so often that little was left to cut. They now serve as "
        "the step at the door of the shop.",
    ),
    Article(
        date(2025, 6, 18),
        "Fields",
        "Twenty-five stations now report the weather",
        "Every field has its own thermometer, and most have a rain gauge.",
        "The first month showed that the orchard stays three degrees warmer at night than the "
        "marsh. The readings are open to all through the API.",
    ),
    Article(
        date(2025, 5, 9),
        "Seed store",
        "Millet joins the catalog",
        "Six varieties came through two dry summers of trials.",
        "All of them ripened within ninety days without irrigation. Sow once the soil is warm, "
        "and net the plot before the sparrows find it.",
    ),
    Article(
        date(2025, 4, 3),
        "Seed store",
        "How to test seed on a windowsill",
        "A hundred grains and a damp cloth tell you how thickly to sow.",
        "Keep the cloth warm for a week, then count the shoots. Above ninety, sow as usual. "
        "Below seventy, feed the rest to the hens.",
    ),
    Article(
        date(2025, 3, 14),
        "Mill",
        "What becomes of the chaff",
        "Nothing that leaves the threshing floor is thrown away.",
        "Husks go for bedding and straw for thatch. Each sack is weighed and labeled first, "
        "because a heavy one means that good grain is slipping through.",
    ),
    Article(
        date(2025, 2, 6),
        "Seed store",
        "A colder room for the seed bank",
        "The reserve of every variety has moved to the cellar.",
        "Cold, dry seed keeps for a decade or more. A sample of each jar is still grown out "
        "every third year, to be sure.",
    ),
)


def pages() -> dict[str, Page]:
    """Return the index and the articles, by path."""
    stories = "\n".join(
        f'<li>{article.dateline}<h2><a class="story" href="{article.path}">{article.title}</a></h2>'
        f"<p>{article.summary}</p></li>"
        for article in ARTICLES
    )
    index = html_page("News", f'<h1>News</h1>\n<ul class="stories">\n{stories}\n</ul>')
    return {"/news/": index} | {article.path: _article(article) for article in ARTICLES}


def _article(article: Article) -> Page:
    data = {
        "@context": "https://schema.org",
        "@type": "NewsArticle",
        "headline": article.title,
        "articleSection": article.section,
        "datePublished": article.day.isoformat(),
    }
    head = f"""<meta property="og:description" content="{escape(article.summary)}">
<script type="application/ld+json">{json.dumps(data)}</script>"""
    main = f"""<article class="prose">
  {article.dateline}
  <h1>{article.title}</h1>
  <p class="lead">{article.summary}</p>
  <div class="body"><p>{article.body}</p></div>
  <p><a href="/news/">All news</a></p>
</article>"""
    return html_page(article.title, main, head)
