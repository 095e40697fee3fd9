site_name: thresher
site_description: Collect web data without losing the failures.
strict: true
# Pages are plain .html files, so the site can be read from disk with no server.
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it comes from another host, so Pygments highlights the code instead
extra_css: [style.css]

markdown_extensions:
  - codehilite: {guess_lang: false, noclasses: true}
  - toc: {permalink: true}

nav:
  - Home: index.md
  - tutorial.md
  - Guides to collecting:
      - guides/listings.md
      - guides/json-api.md
      - guides/child-tables.md
      - guides/feeds.md
      - guides/files.md
      - guides/embedded.md
      - guides/forms.md
      - guides/requests.md
      - guides/login.md
      - guides/javascript.md
      - guides/blocked.md
      - guides/proxies.md
  - Guides to the data:
      - guides/failures.md
      - guides/extends.md
      - guides/drafting.md
      - guides/export.md
      - guides/shared-tables.md
  - Guides to operating:
      - guides/schedules.md
      - guides/console.md
      - guides/monitoring.md
      - guides/fleet.md
      - guides/maintenance.md
  - Reference:
      - reference/sources.md
      - reference/finders.md
      - reference/expressions.md
      - reference/fetching.md
      - reference/commands.md
      - reference/python.md
      - reference/settings.md
      - reference/http-api.md
      - reference/events.md
      - reference/storage.md
      - reference/limits.md
      - reference/glossary.md
  - Explanation:
      - explanation/trust.md
      - architecture.md
      - explanation/benchmarks.md
      - explanation/comparison.md
  - Project:
      - contributing.md
      - CHANGELOG.md
